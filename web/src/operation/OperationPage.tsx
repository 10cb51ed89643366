import { Operation_Kind, Operation_State, type Event, type Operation, type Stack } from "@belay-run/sdk";
import { useMemo } from "react";
import { useParams } from "react-router";
import { useJobs, useResources, useStack } from "../api/queries";
import { useWatch } from "../api/useWatch";
import { pathOf } from "../stack/StackList";
import { between, when } from "../ui/format";
import { Loaded, Loading, Problem } from "../ui/Loaded";
import { LinkedTabs, Page, To } from "../ui/Page";
import { Status } from "../ui/Status";
import { Failures } from "./Failures";
import { EventRows, titleOf } from "./OperationRows";
import { Progress } from "./Progress";
import { Timeline } from "./Timeline";
import { Warnings } from "./Warnings";

export function OperationPage() {
  const { operation, events, disconnected, error } = useWatch(useParams().id ?? "");
  if (error)
    return (
      <Page title="Operation">
        <Problem error={error} />
      </Page>
    );
  return operation ? <Followed operation={operation} events={events} disconnected={disconnected} /> : <Loading />;
}

function Followed({ operation, events, disconnected }: { operation: Operation; events: Event[]; disconnected?: boolean }) {
  const { createTime, endTime, stackId, stackName, run } = operation;
  const stack = useStack(stackId);
  const timeline =
    operation.kind === Operation_Kind.RUN && run > 0 ? (
      <RunTimeline deployment={stackId} run={run} events={events} />
    ) : (
      <Loaded query={stack}>{(found) => <StackTimeline stack={found} events={events} />}</Loaded>
    );
  return (
    <Page
      title={titleOf(operation)}
      status={<Status name={Operation_State[operation.state]} />}
      about={
        <>
          Started {when(createTime)}
          {endTime && `, took ${between(createTime, endTime)}`}.{" "}
          {stack.data && <To path={pathOf(stack.data)}>Go to {stackName}</To>}
        </>
      }
    >
      <Progress operation={operation} disconnected={disconnected} />
      <Failures operation={operation} />
      <Warnings operation={operation} />
      <LinkedTabs tabs={{ Timeline: timeline, Events: <EventRows events={events} /> }} />
    </Page>
  );
}

function StackTimeline({ stack, events }: { stack: Stack; events: Event[] }) {
  const { data } = useResources(stack);
  const waitsFor = useMemo(() => {
    const names = new Map(data?.map(({ id, logicalId }) => [id, logicalId]));
    return new Map(data?.map(({ logicalId, dependsOn }) => [logicalId, dependsOn.flatMap((id) => names.get(id) ?? [])]));
  }, [data]);
  return <Timeline events={events} waitsFor={waitsFor} />;
}

function RunTimeline({ deployment, run, events }: { deployment: string; run: number; events: Event[] }) {
  const { data } = useJobs(deployment, run);
  const waitsFor = useMemo(() => new Map(data?.map(({ name, parents }) => [name, parents])), [data]);
  return <Timeline events={events} waitsFor={waitsFor} />;
}
