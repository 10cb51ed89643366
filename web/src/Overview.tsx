import { Job_State, Operation_State, Stack_Status } from "@belay-run/sdk";
import { useDeployments, useLeftovers, useList, useOperations, useStacks } from "./api/queries";
import { belay } from "./api/session";
import { JobRows } from "./hpc/JobList";
import { OperationRows } from "./operation/OperationRows";
import { StackRows } from "./stack/StackList";
import { count } from "./ui/format";
import { Loaded, Notice } from "./ui/Loaded";
import { Offer } from "./ui/Offer";
import { Page, Section, To } from "./ui/Page";

const liveJobs = [Job_State.SUBMITTING, Job_State.PENDING, Job_State.RUNNING];

export function Overview() {
  const stacks = useStacks();
  const running = useOperations({ states: [Operation_State.QUEUED, Operation_State.RUNNING], pageSize: 1000 });
  const recent = useOperations({
    states: [Operation_State.SUCCEEDED, Operation_State.FAILED, Operation_State.CANCELLED],
    pageSize: 8,
  });
  const jobs = useList(
    ["live jobs"],
    (page) => belay.jobs.listJobs({ ...page, states: liveJobs }),
    (page) => page.jobs,
  );
  const failedRuns =
    useDeployments().data?.flatMap(({ lastRun }) => (lastRun?.state === Operation_State.FAILED ? lastRun : [])) ?? [];
  const leftovers = useLeftovers();
  return (
    <Page
      title="Overview"
      actions={
        <>
          <Offer to="/apps" variant="default">
            Deploy an app
          </Offer>
          <Offer to="/new-stack">New stack</Offer>
        </>
      }
    >
      <Section title="Broken">
        <Loaded query={stacks}>
          {(all) => (
            <StackRows
              stacks={all.filter(({ status }) => /FAILED$|ROLLBACK_COMPLETE$/.test(Stack_Status[status]))}
              empty={all.length > 0 ? "No stack is broken." : "Nothing has been deployed yet."}
            />
          )}
        </Loaded>
        {failedRuns.length > 0 && <OperationRows operations={failedRuns} empty="" />}
      </Section>
      <Section title="Running">
        <Loaded query={running}>{(operations) => <OperationRows operations={operations} empty="Nothing is under way." />}</Loaded>
        {jobs.data && jobs.data.length > 0 && <JobRows jobs={jobs.data} />}
      </Section>
      <Section title="Left over">
        <Loaded query={leftovers}>
          {({ length }) =>
            length === 0 ? (
              <div className="empty">Nothing has been left behind.</div>
            ) : (
              <Notice tone="warn">
                {count(length, "object")} that Belay no longer manages may still exist.{" "}
                <To path="/admin?tab=leftovers">Review the leftovers</To>
              </Notice>
            )
          }
        </Loaded>
      </Section>
      <Section title="Recently finished">
        <Loaded query={recent}>
          {(operations) => <OperationRows operations={operations} empty="No operation has finished yet." />}
        </Loaded>
      </Section>
    </Page>
  );
}
