// The dialogs that both a stack's page and a remedy offer.
import type { Stack } from "@belay-run/sdk";
import { Checkbox, type ButtonProps } from "@mantine/core";
import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import { useStack } from "../api/queries";
import { belay } from "../api/session";
import { Ask, small } from "../ui/Ask";

interface Props {
  stack: Stack;
  button?: ButtonProps;
}

/** Shows nothing until the stack has been read, or if it cannot be. */
export function WithStack({ name, children }: { name: string; children: (stack: Stack) => ReactNode }) {
  const { data } = useStack(name);
  return data && children(data);
}

export function RollBack({ stack: { id, name, revision }, button }: Props) {
  return (
    <Ask
      label="Roll back"
      title={`Roll back ${name}`}
      name={name}
      button={button}
      act={() => belay.stacks.rollbackStack({ stack: id })}
    >
      {revision ? `Returns to revision ${revision}, and deletes` : "Deletes"} what the failed attempt made.
    </Ask>
  );
}

export function Cancel({ stack: { name, activeOperationId: id } }: Props) {
  return (
    id && (
      <Ask
        label="Cancel that operation"
        title={`Cancel the operation on ${name}`}
        button={small}
        act={() => belay.operations.cancelOperation({ id })}
      >
        A create or update treats this as a failure. A run cancels its live jobs.
      </Ask>
    )
  );
}

export function Destroy({
  stack: { id, name, app },
  button,
  force,
  emptyBuckets,
}: Props & { force?: boolean; emptyBuckets?: boolean }) {
  const navigate = useNavigate();
  const [plain, forced] = app ? ["Undeploy", "Force undeploy"] : ["Destroy", "Force destroy"];
  const label = emptyBuckets ? "Empty and destroy" : force ? forced : plain;
  async function destroy(fields: FormData) {
    const { operation } = await (app
      ? belay.deployments.destroyDeployment({ deployment: id, force, deleteResults: fields.has("results") })
      : belay.stacks.destroyStack({ stack: id, force, emptyBuckets: fields.has("empty") }));
    // Once it is gone, its name finds nothing, but its operation stays.
    await navigate(`/operations/${operation?.id}`);
  }
  return (
    <Ask label={label} title={`${label} ${name}`} name={name} button={button} act={destroy}>
      {app
        ? "Cancels live jobs and uninstalls. A workspace in which a job has run stays as a leftover, and its reverts are put off."
        : "Deletes every object of the stack, except those marked to be retained."}
      {force && " Whatever cannot be removed is given up on, and listed as a leftover."}
      {app ? (
        <Checkbox name="results" label="Also delete the results, and run those reverts" />
      ) : (
        <Checkbox name="empty" defaultChecked={emptyBuckets} label="Also destroy the data in its buckets" />
      )}
    </Ask>
  );
}
