import { Token_Role, type CheckTargetResponse, type Target } from "@belay-run/sdk";
import { Button, Card, Group, NativeSelect, Stack, Text, TextInput, Title } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useTargets } from "../api/queries";
import { belay, may } from "../api/session";
import { Ask, field, primary, small } from "../ui/Ask";
import { count } from "../ui/format";
import { Loaded, Notice, Problem } from "../ui/Loaded";
import { Facts, Page } from "../ui/Page";
import { Advised } from "../ui/Remedies";
import { SettingFields, settingsOf, usualSettings } from "./SettingFields";

export function Targets() {
  return (
    <Page
      title="Targets"
      about="The clouds and clusters that stacks and apps deploy to."
      actions={may(Token_Role.ADMIN) && <AddTarget />}
    >
      <Loaded query={useTargets()}>
        {(targets) => targets.map((target) => <TargetCard key={target.name} target={target} />)}
      </Loaded>
    </Page>
  );
}

function AddTarget() {
  const [kind, setKind] = useState("slurm");
  return (
    <Ask
      label="Add a target"
      title="Add a target"
      button={primary}
      act={(fields) => belay.targets.createTarget({ name: field(fields, "name"), kind, settings: settingsOf(fields) })}
    >
      <TextInput name="name" label="Name" required />
      <NativeSelect
        label="Kind"
        data={Object.keys(usualSettings)}
        value={kind}
        onChange={(event) => setKind(event.target.value)}
      />
      <SettingFields key={kind} names={usualSettings[kind] ?? []} />
    </Ask>
  );
}

function TargetCard({ target: { name, kind, settings } }: { target: Target }) {
  const check = useMutation({ mutationFn: () => belay.targets.checkTarget({ name }) });
  function update(fields: FormData) {
    const given = settingsOf(fields);
    const changed = Object.entries(given).filter(([key, value]) => value !== settings[key]);
    return belay.targets.updateTarget({
      name,
      settings: Object.fromEntries(changed),
      removeSettings: Object.keys(settings).filter((key) => !(key in given)),
    });
  }
  return (
    <Card component="section" aria-label={name} withBorder bg="var(--panel)">
      <Stack gap="sm">
        <Group justify="space-between">
          <Group gap="xs" align="baseline">
            <Title order={2}>{name}</Title>
            <Text size="sm" c="dimmed">
              {kind}
            </Text>
          </Group>
          <Group gap="xs">
            {may(Token_Role.OPERATOR) && (
              <Button variant="default" {...small} loading={check.isPending} onClick={() => check.mutate()}>
                Check the connection
              </Button>
            )}
            {settings.host && (
              <Ask
                label="Use my own login"
                title={`Your login on ${name}`}
                button={small}
                act={(fields) => belay.targets.attachLogin({ target: name, settings: settingsOf(fields) })}
              >
                What you deploy from now on uses it, in place of the target's.
                <SettingFields names={["user", "private-key", "passphrase", "password"]} />
              </Ask>
            )}
            {kind !== "local" && may(Token_Role.ADMIN) && (
              <>
                <Ask label="Edit" title={`Edit ${name}`} button={small} act={update}>
                  Empty a setting to remove it. A secret left as **** is kept.
                  <SettingFields
                    names={[...new Set([...(usualSettings[kind] ?? []), ...Object.keys(settings)])]}
                    values={settings}
                  />
                </Ask>
                <Ask
                  label="Remove"
                  title={`Remove ${name}`}
                  name={name}
                  button={small}
                  act={() => belay.targets.deleteTarget({ name })}
                >
                  Forgets the target and its credentials.
                </Ask>
              </>
            )}
          </Group>
        </Group>
        {Object.keys(settings).length > 0 && (
          <Facts of={Object.fromEntries(Object.entries(settings).sort(([a], [b]) => a.localeCompare(b)))} />
        )}
        <Problem error={check.error} />
        {check.data && <Verdict {...check.data} />}
      </Stack>
    </Card>
  );
}

function Verdict({ ok, problem, remedies, account, facts, partitions }: CheckTargetResponse) {
  if (!ok)
    return (
      <Notice tone="bad">
        <Advised message={problem} remedies={remedies} />
      </Notice>
    );
  const queues = partitions.map(
    ({ name, state, nodes, timeLimit }) => `${name}: ${state}, ${count(nodes, "node")}, time limit ${timeLimit}`,
  );
  return (
    <Notice tone="good">
      <b>It works.</b>
      <Facts of={{ account, ...facts, partitions: queues.join("\n") }} />
    </Notice>
  );
}
