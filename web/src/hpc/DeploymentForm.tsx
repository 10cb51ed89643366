import { Remedy_Action, type App, type Deployment, type DeploymentSpecSchema, type Init } from "@belay-run/sdk";
import { Button, Checkbox, NativeSelect, Stack } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate, useParams } from "react-router";
import { present, useApp, useDeployment, useStack, useTargets } from "../api/queries";
import { belay } from "../api/session";
import { bindingOf, bindingTexts, NameField, ParameterFields, parametersOf, TargetsField, type Edits } from "../deploy/fields";
import { PlanReview } from "../deploy/PlanView";
import { Loaded, Problem } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { FormOptions } from "../ui/Remedies";

// No target can have this name.
const simulation = "(simulated)";

export function UpdateDeployment() {
  return (
    <Loaded query={useDeployment(useParams().deployment ?? "")}>{(deployment) => <Update deployment={deployment} />}</Loaded>
  );
}

function Update({ deployment }: { deployment: Deployment }) {
  const installed = Boolean(useStack(deployment.id).data?.revision);
  return (
    <Page title={`Update ${deployment.name}`} about="Nothing changes until you have seen the plan.">
      <Loaded query={useApp(deployment.app, 0)}>
        {(app) => <DeploymentForm latest={app} existing={deployment} installed={installed} />}
      </Loaded>
    </Page>
  );
}

export function DeploymentForm({ latest, existing, installed }: { latest: App; existing?: Deployment; installed?: boolean }) {
  const navigate = useNavigate();
  const [name, setName] = useState(existing?.name ?? "");
  const [version, setVersion] = useState(existing?.appVersion ?? latest.version);
  const [cluster, setCluster] = useState(existing?.simulated ? simulation : "");
  const [others, setOthers] = useState(bindingTexts(existing?.targets));
  const [edits, setEdits] = useState<Edits>({});
  const [deleteResults, setDeleteResults] = useState(false);
  const app = useApp(latest.name, version);
  const declared = app.data?.parameters ?? [];
  const clusters = useTargets().data?.filter(({ kind }) => kind === "slurm" || kind === "shell") ?? [];

  const planning = useMutation({
    async mutationFn(spec: Init<typeof DeploymentSpecSchema>) {
      const plan = present((await belay.deployments.planDeployment({ deployment: name, spec })).plan);
      if (!existing && !plan.newStack)
        throw new Error(`A deployment named ${name} exists. Choose another name, or update that one.`);
      return plan;
    },
  });
  function review() {
    const simulate = cluster === simulation;
    const targets = [...(cluster && !simulate ? [cluster] : []), ...others].map(bindingOf);
    const parameters = parametersOf(declared, edits);
    planning.mutate({ app: latest.name, appVersion: version, parameters, targets, simulate, deleteResults });
  }
  async function apply() {
    const request = { deployment: name, spec: planning.variables, options: { planFingerprint: planning.data?.fingerprint } };
    await (installed ? belay.deployments.updateDeployment(request) : belay.deployments.createDeployment(request));
    await navigate(`/deployments/${name}`);
  }
  function allowDeletingResults() {
    setDeleteResults(true);
    planning.reset();
  }
  return (
    <FormOptions value={{ [Remedy_Action.DELETE_RESULTS]: allowDeletingResults }}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          review();
        }}
      >
        <Stack maw={520}>
          {!existing && <NameField value={name} onChange={setName} />}
          {!existing && (
            <NativeSelect
              label="Cluster"
              required={others.length === 0}
              value={cluster}
              onChange={(event) => setCluster(event.target.value)}
              description={clusters.length === 0 && "There is none yet. Add a slurm or shell target under Targets."}
              data={[
                { value: "", label: "Choose a cluster" },
                ...clusters.map((target) => ({ value: target.name, label: `${target.name} (${target.kind})` })),
                { value: simulation, label: "Only simulate it" },
              ]}
            />
          )}
          {latest.version > 1 && (
            <NativeSelect
              label="Version"
              value={version}
              onChange={(event) => setVersion(Number(event.target.value))}
              data={Array.from({ length: latest.version }, (_, back) => String(latest.version - back))}
            />
          )}
          <ParameterFields declared={declared} kept={existing?.parameters} edits={edits} onChange={setEdits} />
          <TargetsField label={existing ? "Targets" : "Other targets"} value={others} onChange={setOthers} />
          {existing && existing.results.length > 0 && (
            <Checkbox
              label="Let this change delete results, and run reverts where they are"
              checked={deleteResults}
              onChange={(event) => setDeleteResults(event.target.checked)}
            />
          )}
          <Problem error={planning.error ?? app.error} />
          <Button
            type="submit"
            loading={planning.isPending}
            disabled={app.data?.version !== version || (!existing && !cluster && others.length === 0)}
          >
            Review the plan
          </Button>
        </Stack>
      </form>
      {planning.data && <PlanReview name={name} plan={planning.data} apply={apply} close={planning.reset} />}
    </FormOptions>
  );
}
