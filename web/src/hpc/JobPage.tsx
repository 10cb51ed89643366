import { Job_State, type Job } from "@belay-run/sdk";
import { Checkbox, Group, NativeSelect } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useParams } from "react-router";
import { present } from "../api/queries";
import { belay } from "../api/session";
import { Ask } from "../ui/Ask";
import { between, when, words } from "../ui/format";
import { Loaded, Notice } from "../ui/Loaded";
import { Facts, Page, Section, To } from "../ui/Page";
import { Advised } from "../ui/Remedies";
import { Status, toneOf } from "../ui/Status";
import { Download } from "./Download";
import { Log } from "./Log";

export function JobPage() {
  const id = useParams().id ?? "";
  const query = useQuery({ queryKey: ["job", id], queryFn: async () => present((await belay.jobs.getJob({ id })).job) });
  return <Loaded query={query}>{(job) => <Found job={job} />}</Loaded>;
}

function Found({ job }: { job: Job }) {
  const { id, name, deployment, run, tasks, target, schedulerId } = job;
  const [chosen, setChosen] = useState<number>();
  const [stderr, setStderr] = useState(false);
  const task = chosen ?? tasks[0]?.index;
  const state = Job_State[job.state];
  return (
    <Page
      title={name}
      status={<Status name={state} />}
      about={
        deployment && (
          <To path={`/deployments/${deployment}?run=${run}`}>
            Run {run} of {deployment}
          </To>
        )
      }
      actions={
        <>
          {target && job.workspace && <Download name={name} workspace={{ owner: { case: "job", value: id } }} />}
          {!job.done && !job.cancelRequested && (
            <Ask label="Cancel job" title={`Cancel ${name}`} name={name} act={() => belay.jobs.cancelJob({ id })}>
              Stops the job. In a run, that counts as its failure.
            </Ask>
          )}
        </>
      }
    >
      {job.reason && (
        <Notice tone={toneOf(state)}>
          <Advised message={job.reason} remedies={job.remedies} stack={job.deployment} />
        </Notice>
      )}
      {job.cancelRequested && !job.done && <Notice tone="warn">It has been asked to stop.</Notice>}
      <Facts
        of={{
          Cluster: target || "Simulated",
          "Scheduler's ID": schedulerId,
          Workspace: job.workspace,
          Attempt: job.attempt > 1 ? job.attempt : "",
          Started: when(job.startTime),
          Took: between(job.startTime, job.endTime),
          "Exit code": job.exitCode,
        }}
      />
      <Section title="Log">
        <Group>
          {tasks.length > 0 && (
            <NativeSelect
              aria-label="Task"
              value={task}
              onChange={(event) => setChosen(Number(event.target.value))}
              data={tasks.map((item) => ({
                value: String(item.index),
                label: `Task ${item.index}: ${words(Job_State[item.state])}`,
              }))}
            />
          )}
          <Checkbox
            label="Standard error, if the job keeps it apart"
            checked={stderr}
            onChange={(event) => setStderr(event.target.checked)}
          />
        </Group>
        {target && schedulerId ? (
          <Log key={`${job.attempt} ${task} ${stderr}`} id={id} task={task} stderr={stderr} />
        ) : (
          <div className="empty">It has not been submitted to a cluster.</div>
        )}
      </Section>
    </Page>
  );
}
