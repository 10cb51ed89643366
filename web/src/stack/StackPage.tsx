import { Stack_Status } from "@belay-run/sdk";
import { lazy, Suspense } from "react";
import { useParams } from "react-router";
import { useStack } from "../api/queries";
import { Loaded, Loading } from "../ui/Loaded";
import { LinkedTabs, Page, To } from "../ui/Page";
import { Status } from "../ui/Status";
import { Actions, Situation } from "./Actions";
import { Drift } from "./Drift";
import { Events, Operations } from "./History";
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
        <Page
          title={stack.name}
          status={<Status name={Stack_Status[stack.status]} />}
          actions={<Actions stack={stack} />}
          about={
            <>
              {stack.description} {stack.app && <To path={`/deployments/${stack.id}`}>Go to its deployment</To>}
            </>
          }
        >
          <Situation stack={stack} />
          <LinkedTabs
            tabs={{
              Graph: <StackGraph stack={stack} />,
              Resources: <Resources stack={stack} />,
              Events: <Events stack={stack} />,
              Operations: <Operations stack={stack} />,
              Outputs: <Outputs stack={stack} />,
              Template: (
                <Suspense fallback={<Loading />}>
                  <Template stack={stack} />
                </Suspense>
              ),
              Revisions: (
                <Suspense fallback={<Loading />}>
                  <Revisions stack={stack} />
                </Suspense>
              ),
              Drift: <Drift stack={stack} />,
              Scaling: <Scaling stack={stack} />,
            }}
          />
        </Page>
      )}
    </Loaded>
  );
}
