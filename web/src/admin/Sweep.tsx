import { SweepCandidate_Kind, type Init, type SweepCandidate, type SweepCriteriaSchema } from "@belay-run/sdk";
import { Button, Checkbox, Group, Stack, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { belay } from "../api/session";
import { Ask, field } from "../ui/Ask";
import { count, words } from "../ui/format";
import { Problem } from "../ui/Loaded";
import { Section, To } from "../ui/Page";
import { Rows } from "../ui/Rows";

function criteriaOf(fields: FormData): Init<typeof SweepCriteriaSchema> {
  const days = field(fields, "days");
  const olderThan = days ? { seconds: BigInt(Math.round(Number(days) * 86_400)) } : undefined;
  return {
    failed: fields.has("failed"),
    unusedApps: fields.has("unusedApps"),
    deleteResults: fields.has("deleteResults"),
    olderThan,
  };
}

export function Sweep() {
  const [swept, setSwept] = useState<SweepCandidate[]>();
  const preview = useMutation({
    async mutationFn(criteria: Init<typeof SweepCriteriaSchema>) {
      if (!criteria.failed && !criteria.unusedApps && !criteria.olderThan) throw new Error("Choose what to sweep.");
      setSwept(undefined);
      return (await belay.admin.planSweep({ criteria })).candidates;
    },
  });
  const removable = preview.data?.filter(({ skipReason }) => !skipReason) ?? [];
  async function sweep(fields: FormData) {
    const { candidates } = await belay.admin.sweep({
      criteria: preview.variables,
      candidateIds: removable.map(({ id }) => id),
      force: fields.has("force"),
    });
    // One that no longer qualifies comes back without its name.
    setSwept(
      candidates.map((result, index) =>
        result.name ? result : { ...(removable[index] ?? result), skipReason: result.skipReason },
      ),
    );
    preview.reset();
  }
  return (
    <Stack gap="lg">
      <form
        onChange={preview.reset}
        onSubmit={(event) => {
          event.preventDefault();
          preview.mutate(criteriaOf(new FormData(event.currentTarget)));
        }}
      >
        <Stack gap="sm" align="flex-start">
          <Checkbox name="failed" label="Stacks, deployments and jobs that failed or are stuck" defaultChecked />
          <Checkbox name="unusedApps" label="Apps with no deployment" />
          <TextInput
            name="days"
            label="Untouched for this many days"
            description="Narrows the above. Alone, it takes all that is so old."
            type="number"
            min={0}
            step="any"
          />
          <Checkbox name="deleteResults" label="Also remove workspaces in which a job has run" />
          <Button type="submit" loading={preview.isPending}>
            Preview
          </Button>
        </Stack>
      </form>
      <Problem error={preview.error} />
      {preview.data && (
        <Section title="Preview">
          <Candidates of={preview.data} fate="Will be removed" />
          {removable.length > 0 && (
            <Group>
              <Ask label="Sweep" title={`Sweep ${count(removable.length, "item")}`} name="sweep" act={sweep}>
                Removes what the preview lists, and nothing else.
                <Checkbox name="force" label="Give up on what cannot be deleted, and list it as leftovers" />
              </Ask>
            </Group>
          )}
        </Section>
      )}
      {swept && (
        <Section title="Swept">
          <Candidates of={swept} fate="Removed" />
        </Section>
      )}
    </Stack>
  );
}

function Candidates({ of, fate }: { of: SweepCandidate[]; fate: string }) {
  return (
    <Rows
      label="Candidates"
      items={of}
      empty="Nothing meets these criteria."
      columns={[
        ["Name", ({ name }) => <b>{name}</b>, "20%"],
        ["Kind", ({ kind }) => words(SweepCandidate_Kind[kind]), 120],
        ["Why", ({ reason }) => reason],
        [
          "Outcome",
          ({ skipReason, operation, keptWorkspaces }) =>
            skipReason ? (
              `Skipped: ${skipReason}`
            ) : (
              <>
                {operation ? <To path={`/operations/${operation.id}`}>Follow its removal</To> : fate}
                {keptWorkspaces.map((path) => (
                  <div key={path}>Keeps {path}</div>
                ))}
              </>
            ),
        ],
      ]}
    />
  );
}
