import {
  ApplyOptions_OnFailure,
  Remedy_Action,
  type Init,
  type Remedy,
  type Revision,
  type Stack,
  type StackSpecSchema,
} from "@belay-run/sdk";
import { Button, Checkbox, Stack as Column, Grid, TagsInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate, useParams, useSearchParams } from "react-router";
import { present, shownRevision, useRevision, useStack } from "../api/queries";
import { belay } from "../api/session";
import { valueText } from "../ui/format";
import { Loaded, Problem } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { FormOptions } from "../ui/Remedies";
import { DraftEditor, useDraft } from "./DraftEditor";
import { bindingOf, bindingTexts, NameField, ParameterFields, parametersOf, TargetsField, type Edits } from "./fields";
import { draftOf } from "./files";
import { PlanReview } from "./PlanView";

export function NewStack() {
  return (
    <Page title="New stack" about="From a CloudFormation or Heat template. Nothing changes until you have seen the plan.">
      <StackForm />
    </Page>
  );
}

export function UpdateStack() {
  return <Loaded query={useStack(useParams().stack ?? "")}>{(stack) => <Update stack={stack} />}</Loaded>;
}

function Update({ stack }: { stack: Stack }) {
  const [search] = useSearchParams();
  // Someone else's update must not take the draft away.
  const [number] = useState(Number(search.get("revision")) || shownRevision(stack));
  return (
    <Loaded query={useRevision(stack.id, number)}>
      {(base) => (
        <Page
          title={`Update ${stack.name}`}
          about={`Starting from revision ${base.number}. Nothing changes until you have seen the plan.`}
        >
          <StackForm stack={stack} base={base} repair={search.has("repair")} />
        </Page>
      )}
    </Loaded>
  );
}

function StackForm({ stack, base, repair = false }: { stack?: Stack; base?: Revision; repair?: boolean }) {
  const navigate = useNavigate();
  const source = useDraft(draftOf(base?.bundle));
  const [name, setName] = useState(stack?.name ?? "");
  const [edits, setEdits] = useState<Edits>({});
  const [targets, setTargets] = useState(bindingTexts(base?.targets));
  const [hold, setHold] = useState(false);
  const [repairDrift, setRepairDrift] = useState(repair);
  const [replace, setReplace] = useState<string[]>([]);
  const [deleteFirst, setDeleteFirst] = useState<string[]>([]);
  const [allowMove, setAllowMove] = useState(false);
  const declared = source.check.data?.parameters ?? [];

  function specOf(): Init<typeof StackSpecSchema> {
    const spec = {
      parameters: parametersOf(declared, edits),
      targets: targets.map(bindingOf),
      repairDrift,
      replace: repairDrift ? replace : [],
      allowMove,
      deleteFirst,
    };
    if (base && !source.edited) return { ...spec, source: { case: "revision", value: base.number } };
    // With a new bundle the server keeps the committed values, but the form shows the base's.
    const shown = Object.entries(base?.parameters ?? {}).filter(
      ([key, value]) =>
        declared.some((item) => item.name === key && !item.sensitive) && valueText(value) !== valueText(stack?.parameters[key]),
    );
    return {
      ...spec,
      parameters: { ...Object.fromEntries(shown), ...spec.parameters },
      source: { case: "bundle", value: source.draft },
    };
  }
  const planning = useMutation({
    async mutationFn(spec: Init<typeof StackSpecSchema>) {
      const plan = present((await belay.stacks.planStack({ stack: name, spec })).plan);
      if (!stack && !plan.newStack) throw new Error(`A stack named ${name} exists. Choose another name, or update that one.`);
      return plan;
    },
  });
  async function apply() {
    const options = {
      planFingerprint: planning.data?.fingerprint,
      onFailure: hold ? ApplyOptions_OnFailure.HOLD : ApplyOptions_OnFailure.ROLLBACK,
    };
    await belay.stacks.applyStack({ stack: name, spec: planning.variables, options });
    await navigate(`/stacks/${name}`);
  }
  // A remedy only sets its option. The user still reviews the plan that comes of it.
  const setOption = (set: (remedy: Remedy) => void) => (remedy: Remedy) => {
    set(remedy);
    planning.reset();
  };
  const remedies = {
    [Remedy_Action.DELETE_FIRST]: setOption(({ logicalId }) => setDeleteFirst([...new Set([...deleteFirst, logicalId])])),
    [Remedy_Action.REPLACE_IN_REPAIR]: repairDrift
      ? setOption(({ logicalId }) => setReplace([...new Set([...replace, logicalId])]))
      : undefined,
    [Remedy_Action.ALLOW_MOVE]: setOption(() => setAllowMove(true)),
  };
  return (
    <FormOptions value={remedies}>
      <Grid gap="lg">
        <Grid.Col span={{ base: 12, md: 8 }}>
          <DraftEditor {...source} refusal={planning.error} />
        </Grid.Col>
        <Grid.Col span={{ base: 12, md: 4 }}>
          <form
            onSubmit={(event) => {
              event.preventDefault();
              planning.mutate(specOf());
            }}
          >
            <Column>
              {!stack && <NameField value={name} onChange={setName} />}
              <ParameterFields declared={declared} kept={base?.parameters} edits={edits} onChange={setEdits} />
              <TargetsField label="Targets" value={targets} onChange={setTargets} />
              <Checkbox
                label="On failure, hold instead of rolling back"
                checked={hold}
                onChange={(event) => setHold(event.target.checked)}
              />
              {stack && (
                <Checkbox label="Repair drift" checked={repairDrift} onChange={(event) => setRepairDrift(event.target.checked)} />
              )}
              {repairDrift && (
                <TagsInput label="Resources that the repair may replace, with their data" value={replace} onChange={setReplace} />
              )}
              {stack && (
                <TagsInput
                  label="Resources whose old object is deleted first, with its data"
                  value={deleteFirst}
                  onChange={setDeleteFirst}
                />
              )}
              {stack && (
                <Checkbox
                  label="Let resources move to another account or region"
                  checked={allowMove}
                  onChange={(event) => setAllowMove(event.target.checked)}
                />
              )}
              <Problem error={planning.error} />
              <Button
                type="submit"
                loading={planning.isPending}
                disabled={source.edited || !base ? !source.valid : source.check.isPending}
              >
                Review the plan
              </Button>
            </Column>
          </form>
          {planning.data && <PlanReview name={name} plan={planning.data} apply={apply} close={planning.reset} />}
        </Grid.Col>
      </Grid>
    </FormOptions>
  );
}
