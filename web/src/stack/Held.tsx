import type { Stack } from "@belay-run/sdk";
import { Checkbox, Group } from "@mantine/core";
import { belay } from "../api/session";
import { Ask } from "../ui/Ask";
import { when } from "../ui/format";
import { Notice } from "../ui/Loaded";

/** What a restore keeps a stack from doing, and the way to go on. */
export function Held({ stack: { id, name, restoreHold, expireTime } }: { stack: Stack }) {
  if (!restoreHold) return null;
  const held = [
    restoreHold.operationId && "its unfinished operation",
    restoreHold.retry && "a background retry",
    restoreHold.timeToLive && `its destroy, due at ${when(expireTime)}`,
    restoreHold.alarms && "scaling and restarts",
  ].filter(Boolean);
  const resume = (fields: FormData) => belay.stacks.resumeStack({ stack: id, liftTimeToLive: fields.has("lift") });
  return (
    <Notice tone="warn">
      <Group justify="space-between">
        <span>
          This record was restored from a backup of {when(restoreHold.backupTime)}. Held since then: {held.join("; ")}.
        </span>
        <Ask label="Resume" title={`Resume ${name}`} name={name} act={resume}>
          Goes on from the moment of the backup. What was done after that, such as running a command, may be done again.
          {restoreHold.timeToLive && <Checkbox name="lift" defaultChecked label="Take away its time to live" />}
        </Ask>
      </Group>
    </Notice>
  );
}
