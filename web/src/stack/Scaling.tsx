import {
  Alarm_State,
  durationMs,
  Resource_Status,
  timestampMs,
  type Alarm,
  type Event,
  type Resource,
  type Stack,
} from "@belay-run/sdk";
import { Stack as Column, Group, Title } from "@mantine/core";
import { useList, useNewestEvents, useResources } from "../api/queries";
import { belay } from "../api/session";
import { Ask, small } from "../ui/Ask";
import { Chart, type Point } from "../ui/Chart";
import { count, span } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import { Facts } from "../ui/Page";
import { Advised } from "../ui/Remedies";
import { Status } from "../ui/Status";

const groupTypes = ["OS::Heat::AutoScalingGroup", "OS::Heat::InstanceGroup", "Heat::AutoScaling::AutoScalingGroup"];
const policyTypes = ["OS::Heat::ScalingPolicy", "Heat::AutoScaling::ScalingPolicy"];

/** A group's size over time, found by undoing its members' events from the present back. */
function sizesOf(group: string, resources: Resource[], newestFirst: Event[]): Point[] {
  const objects = new Map<string, number>();
  function tally(logicalId: string, change: number) {
    const isMember = logicalId.startsWith(`${group}/`) && /^\d+$/.test(logicalId.slice(group.length + 1));
    const left = (objects.get(logicalId) ?? 0) + change;
    if (isMember && left > 0) objects.set(logicalId, left);
    else objects.delete(logicalId);
  }
  for (const { logicalId } of resources) tally(logicalId, 1);
  const points: Point[] = [];
  for (const { subject, time } of newestFirst) {
    if (subject.case !== "resource" || !time) continue;
    points.push({ time: timestampMs(time), value: objects.size });
    if (subject.value.status === Resource_Status.CREATE_IN_PROGRESS) tally(subject.value.logicalId, -1);
    if (subject.value.status === Resource_Status.DELETE_COMPLETE) tally(subject.value.logicalId, 1);
  }
  return points.reverse();
}

export function Scaling({ stack }: { stack: Stack }) {
  const alarms = useList(
    ["alarms", stack.id],
    (page) => belay.alarms.listAlarms({ ...page, stack: stack.id }),
    (page) => page.alarms,
  );
  const resources = useResources(stack);
  const events = useNewestEvents(stack.id).data?.events ?? [];

  function show(watched: Alarm[], all: Resource[]) {
    const groups = all.filter(({ type }) => groupTypes.includes(type));
    if (groups.length + watched.length === 0)
      return <div className="empty">This stack has no scaling group or alarm that Belay runs.</div>;
    const sizes = groups.map(({ logicalId }) => ({ name: logicalId, points: sizesOf(logicalId, all, events) }));
    // All charts share a time axis, so that a breach lines up with what it caused.
    const starts = watched.flatMap(({ readings: [first] }) => (first?.time ? timestampMs(first.time) : []));
    const from = Math.min(
      ...(starts.length > 0 ? starts : sizes.flatMap(({ points }) => points[0]?.time ?? [])),
      alarms.dataUpdatedAt - 10_000,
    );
    const window = { from, to: Math.max(alarms.dataUpdatedAt, resources.dataUpdatedAt) };
    return (
      <Column gap="lg">
        {watched.map((alarm) => (
          <AlarmView key={alarm.logicalId} alarm={alarm} window={window} />
        ))}
        {sizes.map(({ name, points }) => (
          <Column key={name} gap="xs">
            <Title order={2}>
              Group {name}: {count(points.at(-1)?.value ?? 0, "member")}
            </Title>
            <Chart label={`Size of ${name}`} points={points} window={window} steps />
          </Column>
        ))}
        <Group gap="xs">
          {all
            .filter(({ type }) => policyTypes.includes(type))
            .map(({ logicalId }) => (
              <Trigger key={logicalId} stack={stack.id} logicalId={logicalId} />
            ))}
        </Group>
      </Column>
    );
  }
  return <Loaded query={alarms}>{(watched) => <Loaded query={resources}>{(all) => show(watched, all)}</Loaded>}</Loaded>;
}

function AlarmView({ alarm, window }: { alarm: Alarm; window: { from: number; to: number } }) {
  const { logicalId, metric, statistic, comparison, threshold, period, evaluationPeriods, readings } = alarm;
  const relation = comparison.replace("Threshold", "").replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  return (
    <Column gap="xs">
      <Group gap="sm">
        <Title order={2}>Alarm {logicalId}</Title>
        <Status name={Alarm_State[alarm.state]} />
      </Group>
      <Facts
        of={{
          Rule: `${statistic} of ${metric}${relation} ${threshold}, for ${count(evaluationPeriods, "period")} of ${period && span(durationMs(period))}`,
          Reason: alarm.stateReason && <Advised message={alarm.stateReason} remedies={alarm.remedies} />,
        }}
      />
      <Chart
        label={`${metric} and its threshold`}
        threshold={threshold}
        window={window}
        points={readings.flatMap(({ time, value }) => (time ? { time: timestampMs(time), value } : []))}
      />
    </Column>
  );
}

function Trigger({ stack, logicalId }: { stack: string; logicalId: string }) {
  async function signal() {
    const { dropped } = await belay.stacks.signalResource({ stack, logicalId });
    if (dropped) throw new Error(`Nothing was started: ${dropped}`);
  }
  return (
    <Ask label={`Trigger ${logicalId}`} title={`Trigger the policy ${logicalId}`} button={small} act={signal}>
      Resizes its group, as an alarm would.
    </Ask>
  );
}
