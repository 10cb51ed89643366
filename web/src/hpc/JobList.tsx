import { Job_State, type Job } from "@belay-run/sdk";
import { useQuery } from "@tanstack/react-query";
import { belay } from "../api/session";
import { between, when } from "../ui/format";
import { Loaded, Notice } from "../ui/Loaded";
import { Page, To } from "../ui/Page";
import { Rows } from "../ui/Rows";
import { Status } from "../ui/Status";

export function JobRows({ jobs }: { jobs: Job[] }) {
  return (
    <Rows
      label="Jobs"
      items={jobs}
      empty="No jobs yet. Run a deployment to submit some."
      columns={[
        ["Job", ({ id, name, deployment }) => <To path={`/jobs/${id}`}>{deployment ? `${deployment}/${name}` : name}</To>],
        ["State", ({ state }) => <Status name={Job_State[state]} />, 140],
        ["Started", ({ startTime }) => when(startTime), 210],
        ["Took", ({ startTime, endTime }) => between(startTime, endTime), 110],
        ["Reason", ({ reason }) => reason],
      ]}
    />
  );
}

export function JobList() {
  const query = useQuery({ queryKey: ["jobs"], queryFn: () => belay.jobs.listJobs({ pageSize: 1000 }) });
  return (
    <Page title="Jobs">
      <Loaded query={query}>
        {({ jobs, nextPageToken }) => (
          <>
            <JobRows jobs={jobs} />
            {nextPageToken && <Notice tone="idle">These are the newest. A deployment's page has all of its runs.</Notice>}
          </>
        )}
      </Loaded>
    </Page>
  );
}
