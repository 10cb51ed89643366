import { Leftover_Cause, type Leftover } from "@belay-run/sdk";
import { Checkbox, Group } from "@mantine/core";
import { useNavigate } from "react-router";
import { present, useLeftovers } from "../api/queries";
import { belay } from "../api/session";
import { Download } from "../hpc/Download";
import { Ask, small } from "../ui/Ask";
import { Loaded } from "../ui/Loaded";
import { To } from "../ui/Page";
import { Rows } from "../ui/Rows";
import { Status } from "../ui/Status";

export function Leftovers() {
  return (
    <Loaded query={useLeftovers()}>
      {(leftovers) => (
        <Rows
          label="Leftovers"
          items={leftovers}
          empty="Nothing has been left behind."
          identify={({ resource }) => resource?.id ?? ""}
          columns={[
            [
              "From",
              ({ stackId, stackName, resource }) => (
                <To path={`/stacks/${stackId}`}>
                  {stackName}/{resource?.logicalId}
                </To>
              ),
              "20%",
            ],
            [
              "Object",
              ({ resource }) => (
                <>
                  {resource?.type}
                  <div className="mono">{resource?.physicalId}</div>
                </>
              ),
            ],
            [
              "Cause",
              ({ cause, resource }) => (
                <>
                  <Status name={Leftover_Cause[cause]} /> {resource?.statusReason}
                </>
              ),
            ],
            ["Actions", (leftover) => <Ways {...leftover} />, 290],
          ]}
        />
      )}
    </Loaded>
  );
}

function Ways({ resource, stackId, stackName }: Leftover) {
  const navigate = useNavigate();
  const { id, logicalId, physicalId, properties, servedType } = present(resource);
  const isWorkspace = servedType === "Belay::HPC::Workspace";
  const mayHoldResults = isWorkspace || Boolean(properties?.Revert);
  async function retry(fields: FormData) {
    const { operation } = await belay.stacks.retryLeftovers({ ids: [id], deleteResults: fields.has("results") });
    await navigate(`/operations/${operation?.id}`);
  }
  return (
    <Group gap="xs">
      <Ask label="Delete" title={`Delete ${logicalId}`} name={logicalId} button={small} act={retry}>
        Tries again to delete the object, after any leftover that has to go before it.
        {mayHoldResults && <Checkbox name="results" label="Even if that deletes the results of jobs" />}
      </Ask>
      {isWorkspace && (
        <Download name={stackName} workspace={{ owner: { case: "deployment", value: stackId }, logicalId: physicalId }} />
      )}
      <Ask
        label="Dismiss"
        title={`Dismiss ${logicalId}`}
        name={logicalId}
        button={small}
        act={() => belay.stacks.dismissLeftovers({ ids: [id] })}
      >
        Forgets it, and leaves the object as it is.
      </Ask>
    </Group>
  );
}
