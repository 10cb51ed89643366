import { Operation_Phase, timestampMs, type Event } from "@belay-run/sdk";
import { Checkbox, Group, Stack, Text } from "@mantine/core";
import { useMemo, useState } from "react";
import { span as lasting } from "../ui/format";
import { Rows } from "../ui/Rows";
import { Status, toneOf } from "../ui/Status";
import { markCriticalPath, spansOf } from "./spans";

export function Timeline({ events, waitsFor }: { events: Event[]; waitsFor: Map<string, string[]> }) {
  const [onlyCritical, setOnlyCritical] = useState(false);
  const spans = useMemo(() => markCriticalPath(spansOf(events), waitsFor), [events, waitsFor]);
  const timeOf = (event?: Event) => (event?.time ? timestampMs(event.time) : 0);
  const origin = timeOf(events[0]);
  const total = Math.max(timeOf(events.at(-1)) - origin, 1);
  const share = (ms: number) => `${(99 * ms) / total}%`;
  const rollback = timeOf(events.find(({ phase }) => phase === Operation_Phase.ROLLING_BACK));
  return (
    <Stack gap="xs">
      <Group justify="space-between">
        <Text size="sm" c="dimmed">
          Solid bars are the critical path.{" "}
          {rollback > 0 && `Rollback began after ${lasting(rollback - origin)}, at the dashed line.`}
        </Text>
        <Checkbox
          label="Only the critical path"
          checked={onlyCritical}
          onChange={(event) => setOnlyCritical(event.target.checked)}
        />
      </Group>
      <Rows
        label="Timeline"
        items={spans.filter(({ critical }) => critical || !onlyCritical)}
        empty="Nothing has been worked on."
        columns={[
          ["Step", ({ name, critical }) => (critical ? <b>{name}</b> : name), "22%"],
          ["Status", ({ status }) => <Status name={status} />, 180],
          ["Took", ({ start, end }) => lasting(end - start), 110],
          [
            `0 to ${lasting(total)}`,
            ({ start, end, status, critical }) => (
              <div className="track">
                <div
                  className="bar"
                  data-tone={toneOf(status)}
                  data-critical={critical || undefined}
                  style={{ left: share(start - origin), width: share(end - start) }}
                />
                {rollback > 0 && <div className="rollback" style={{ left: share(rollback - origin) }} />}
              </div>
            ),
          ],
        ]}
      />
    </Stack>
  );
}
