import { Stack_Status, type Stack } from "@belay-run/sdk";
import { Stack as Column } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { lazy, Suspense } from "react";
import { useParams } from "react-router";
import { useOperations, useStack } from "../api/queries";
import { belay } from "../api/session";
import { EventRows, OperationRows } from "../operation/OperationRows";
import { Loaded, Loading, Notice } from "../ui/Loaded";
import { LinkedTabs, Page, To } from "../ui/Page";
import { Status } from "../ui/Status";
import { Actions, Situation } from "./Actions";
import { Drift } from "./Drift";
import { Outputs } from "./Outputs";
import { Resources } from "./Resources";
import { Scaling } from "./Scaling";
import { StackGraph } from "./StackGraph";

// The editor is the largest thing that the console loads.
const Template = lazy(async () => ({ default: (await import("./Revisions")).Template }));
const Revisions = lazy(async () => ({ default: (await import("./Revisions")).Revisions }));

export function StackPage() {
  return (
    <Loaded query={useStack(useParams().stack ?? "")}>
      {(stack) => (
        <Page title={stack.name} status={<Status name={Stack_Status[stack.status]} />} actions={<Actions stack={stack} />}
          about={<>{stack.description} {stack.app && <To path={`/deployments/${stack.id}`}>Go to its deployment</To>}</>}>
          <Situation stack={stack} />
          <LinkedTabs tabs={{
            Graph: <StackGraph stack={stack} />,
            Resources: <Resources stack={stack} />,
            Events: <Events stack={stack} />,
            Operations: <Operations stack={stack} />,
            Outputs: <Outputs stack={stack} />,
            Template: <Suspense fallback={<Loading />}><Template stack={stack} /></Suspense>,
            Revisions: <Suspense fallback={<Loading />}><Revisions stack={stack} /></Suspense>,
            Drift: <Drift stack={stack} />,
            Scaling: <Scaling stack={stack} />,
          }} />
        </Page>
      )}
    </Loaded>
  );
}

function Events({ stack: { id } }: { stack: Stack }) {
  const query = useQuery({ queryKey: ["events", id], queryFn: () => belay.stacks.listStackEvents({ stack: id, newestFirst: true, pageSize: 1000 }) });
  return (
    <Loaded query={query}>
      {({ events, nextPageToken }) => (
        <Column>
          <EventRows events={events} />
          {nextPageToken && <Notice tone="idle">These are the newest. <To path="?tab=operations">Each operation</To> has all of its own.</Notice>}
        </Column>
      )}
    </Loaded>
  );
}

function Operations({ stack }: { stack: Stack }) {
  return <Loaded query={useOperations({ stack: stack.id, pageSize: 1000 })}>{(operations) => <OperationRows operations={operations} empty="No operations yet." />}</Loaded>;
}
