import { Operation_Phase, type Operation } from "@belay-run/sdk";
import { Group, Progress as Bar, Stack } from "@mantine/core";
import { belay } from "../api/session";
import { useWatch } from "../api/useWatch";
import { Ask, small } from "../ui/Ask";
import { words } from "../ui/format";
import { Notice, Problem } from "../ui/Loaded";
import { To } from "../ui/Page";
import { titleOf } from "./OperationRows";

/** Follows the operation that holds a stack. */
export function LiveProgress({ id }: { id: string }) {
  const { operation, disconnected, error } = useWatch(id);
  return (
    <>
      <Problem error={error} />
      {operation && <Progress operation={operation} disconnected={disconnected} />}
    </>
  );
}

export function Progress({ operation, disconnected }: { operation: Operation; disconnected?: boolean }) {
  const { id, phase, progress, cancelRequested } = operation;
  if (operation.done) return null;
  const undoing = phase === Operation_Phase.ROLLING_BACK;
  const stoppable = !cancelRequested && !undoing && phase !== Operation_Phase.CLEANING_UP;
  return (
    <Notice tone={undoing || disconnected ? "warn" : "busy"}>
      <Stack gap="xs">
        <Group justify="space-between">
          <span>
            <To path={`/operations/${id}`}>{titleOf(operation)}</To>:{" "}
            {phase ? words(Operation_Phase[phase]).toLowerCase() : "queued"}, {progress?.done ?? 0} of {progress?.total ?? 0}{" "}
            done.
            {cancelRequested && " It has been asked to stop."}
            {disconnected && " The server cannot be reached. Reconnecting…"}
          </span>
          {stoppable && (
            <Ask
              label="Cancel operation"
              title={`Cancel: ${titleOf(operation)}`}
              button={small}
              act={() => belay.operations.cancelOperation({ id })}
            >
              A create or update treats this as a failure. A run cancels its live jobs.
            </Ask>
          )}
        </Group>
        <Bar
          aria-label="Progress"
          value={(100 * (progress?.done ?? 0)) / (progress?.total || 1)}
          color={undoing ? "orange" : undefined}
        />
      </Stack>
    </Notice>
  );
}
