import { Operation_Kind, Stack_Status, type Operation, type Stack } from "@belay-run/sdk";
import { useOperations } from "../api/queries";
import { belay } from "../api/session";
import { Failures } from "../operation/Failures";
import { LiveProgress } from "../operation/Progress";
import { Warnings } from "../operation/Warnings";
import { Ask, primary } from "../ui/Ask";
import { when } from "../ui/format";
import { Problem } from "../ui/Loaded";
import { Offer } from "../ui/Offer";
import { Held } from "./Held";
import { pathOf } from "./StackList";
import { Destroy, RollBack } from "./Ways";

const undoable = [
  Stack_Status.CREATE_FAILED,
  Stack_Status.UPDATE_FAILED,
  Stack_Status.ROLLBACK_FAILED,
  Stack_Status.UPDATE_ROLLBACK_FAILED,
];

/** What can always be done to a stack, or to the deployment that owns it. */
export function Actions({ stack }: { stack: Stack }) {
  if (stack.status === Stack_Status.DELETE_COMPLETE) return null;
  const verb = stack.protected ? "Unprotect" : "Protect";
  return (
    <>
      <Offer to={`${pathOf(stack)}/update`} variant={stack.app ? "default" : "filled"}>
        Update
      </Offer>
      <Ask
        label={verb}
        title={`${verb} ${stack.name}`}
        act={() => belay.stacks.setProtection({ stack: stack.id, protected: !stack.protected })}
      >
        While it is protected, nothing can destroy or sweep it.
      </Ask>
      <Destroy stack={stack} />
    </>
  );
}

/** The operation that is under way, or the failure of the last with its ways out. */
export function Situation({ stack }: { stack: Stack }) {
  const { data, error } = useOperations({ stack: stack.id, pageSize: 1 });
  const last = data?.[0];
  return (
    <>
      <Problem error={data ? undefined : error} />
      <Held stack={stack} />
      {stack.activeOperationId && <LiveProgress key={stack.activeOperationId} id={stack.activeOperationId} />}
      {last && (
        <Failures operation={last}>
          {last.done && stack.status !== Stack_Status.DELETE_COMPLETE && <WaysOut stack={stack} failed={last} />}
        </Failures>
      )}
      {last && <Warnings operation={last} />}
    </>
  );
}

function WaysOut({ stack, failed }: { stack: Stack; failed: Operation }) {
  const { id, name, status, retryTime } = stack;
  if (failed.kind === Operation_Kind.RUN) {
    return (
      stack.app && (
        <Ask
          label="Resume"
          title={`Resume ${name}`}
          button={primary}
          act={() => belay.deployments.runDeployment({ deployment: id, resume: true })}
        >
          Repeats only the jobs that did not succeed, with the same inputs.
        </Ask>
      )
    );
  }
  return (
    <>
      {status !== Stack_Status.DELETE_FAILED && (
        <Offer to={`${pathOf(stack)}/update?revision=${failed.revision}`}>Edit and retry</Offer>
      )}
      {undoable.includes(status) && <RollBack stack={stack} />}
      {status === Stack_Status.UPDATE_ROLLBACK_COMPLETE ? (
        <span>It is back at revision {stack.revision}.</span>
      ) : (
        <>
          <Destroy stack={stack} />
          <Destroy stack={stack} force />
        </>
      )}
      {retryTime && <span>Belay tries again by itself at {when(retryTime)}.</span>}
    </>
  );
}
