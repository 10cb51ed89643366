import { Job_State, Stack_Status, type Deployment } from "@belay-run/sdk";
import { Checkbox, Group, NativeSelect, Stack } from "@mantine/core";
import { useState } from "react";
import { useNavigate, useParams, useSearchParams } from "react-router";
import { useApp, useDeployment, useJobs, useStack } from "../api/queries";
import { belay } from "../api/session";
import { ParameterFields, parametersOf, type Edits } from "../deploy/fields";
import { Actions, Situation } from "../stack/Actions";
import { Events, Operations } from "../stack/History";
import { Outputs } from "../stack/Outputs";
import { Resources } from "../stack/Resources";
import { Ask, primary } from "../ui/Ask";
import { between } from "../ui/format";
import { Graph, graphLimit } from "../ui/Graph";
import { Loaded } from "../ui/Loaded";
import { LinkedTabs, Page, To } from "../ui/Page";
import { Rows } from "../ui/Rows";
import { Status } from "../ui/Status";
import { Download } from "./Download";
import { JobRows } from "./JobList";

export function DeploymentPage() {
  return <Loaded query={useDeployment(useParams().deployment ?? "")}>{(deployment) => <Found deployment={deployment} />}</Loaded>;
}

function Found({ deployment }: { deployment: Deployment }) {
  const { id, name, app, appVersion, simulated, targets } = deployment;
  return (
    <Loaded query={useStack(id)}>
      {(stack) => (
        <Page
          title={name}
          status={<Status name={Stack_Status[stack.status]} />}
          about={
            <>
              <To path={`/apps/${app}`}>{app}</To>, version {appVersion},{" "}
              {simulated ? "simulated" : `on ${Object.values(targets).join(", ") || "local"}`}
            </>
          }
          actions={
            <>
              {stack.revision > 0 && !Stack_Status[stack.status].startsWith("DELETE") && <Run deployment={deployment} />}
              <Actions stack={stack} />
            </>
          }
        >
          <Situation stack={stack} />
          <LinkedTabs
            tabs={{
              Jobs: <Runs deployment={deployment} />,
              Results: <Results deployment={deployment} />,
              Outputs: <Outputs stack={stack} />,
              Resources: <Resources stack={stack} />,
              Events: <Events stack={stack} />,
              Operations: <Operations stack={stack} />,
            }}
          />
        </Page>
      )}
    </Loaded>
  );
}

function Run({ deployment: { id, name, app, appVersion, parameters, activeOperationId } }: { deployment: Deployment }) {
  const [, setSearch] = useSearchParams();
  const [edits, setEdits] = useState<Edits>({});
  const declared = useApp(app, appVersion).data?.parameters ?? [];
  async function run(fields: FormData) {
    await belay.deployments.runDeployment({
      deployment: id,
      parameters: parametersOf(declared, edits),
      keepGoing: fields.has("keepGoing"),
    });
    setEdits({});
    setSearch({});
  }
  return (
    <Ask label="Run" title={`Run ${name}`} button={{ ...primary, disabled: Boolean(activeOperationId) }} act={run}>
      Submits each job once those before it have succeeded. {declared.length > 0 && "A change here is for this run alone."}
      <ParameterFields declared={declared} kept={parameters} edits={edits} onChange={setEdits} />
      <Checkbox name="keepGoing" label="After a job fails, go on with those that do not need it" />
    </Ask>
  );
}

function Runs({ deployment: { id, lastRun } }: { deployment: Deployment }) {
  const [search, setSearch] = useSearchParams();
  if (!lastRun) return <div className="empty">It has not been run yet.</div>;
  const run = Number(search.get("run")) || lastRun.run;
  return (
    <Stack>
      {lastRun.run > 1 && (
        <Group>
          <NativeSelect
            label="Run"
            value={run}
            onChange={(event) => setSearch({ run: event.target.value })}
            data={Array.from({ length: lastRun.run }, (_, back) => String(lastRun.run - back))}
          />
        </Group>
      )}
      <JobGraph deployment={id} run={run} />
    </Stack>
  );
}

function JobGraph({ deployment, run }: { deployment: string; run: number }) {
  const navigate = useNavigate();
  return (
    <Loaded query={useJobs(deployment, run)}>
      {(jobs) => (
        <>
          {jobs.length > 0 && jobs.length <= graphLimit && (
            <Graph
              onSelect={({ id }) => void navigate(`/jobs/${jobs.find(({ name }) => name === id)?.id}`)}
              nodes={jobs.map(({ name, state, parents, startTime, endTime, target }) => ({
                id: name,
                label: name,
                detail: between(startTime, endTime) || target || "simulated",
                status: Job_State[state],
                after: parents,
              }))}
            />
          )}
          <JobRows jobs={jobs} />
        </>
      )}
    </Loaded>
  );
}

function Results({ deployment: { id, name, workspaces, simulated } }: { deployment: Deployment }) {
  return (
    <Rows
      label="Workspaces"
      items={simulated ? [] : Object.entries(workspaces).sort(([a], [b]) => a.localeCompare(b))}
      empty="It has no workspace on a cluster."
      columns={[
        ["Workspace", ([logicalId]) => <b>{logicalId}</b>, "20%"],
        ["Path", ([, path]) => <span className="mono">{path}</span>],
        [
          "Files",
          ([logicalId]) => <Download name={name} workspace={{ owner: { case: "deployment", value: id }, logicalId }} />,
          140,
        ],
      ]}
    />
  );
}
