import type { OrphanedStack } from "@belay-run/sdk";
import { Button, Checkbox, Group, NativeSelect, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { useTargets } from "../api/queries";
import { belay } from "../api/session";
import { Ask } from "../ui/Ask";
import { count } from "../ui/format";
import { Loaded, Notice, Problem } from "../ui/Loaded";
import { Section } from "../ui/Page";
import { Rows } from "../ui/Rows";

export function Orphans() {
  return (
    <Loaded query={useTargets()}>
      {(targets) => {
        const clouds = targets.filter(({ kind }) => kind === "aws" || kind === "openstack").map(({ name }) => name);
        return clouds.length > 0 ? (
          <Scan clouds={clouds} />
        ) : (
          <div className="empty">Only clouds can be scanned for orphans, and there is no such target.</div>
        );
      }}
    </Loaded>
  );
}

function Scan({ clouds }: { clouds: string[] }) {
  const [chosen, setChosen] = useState(clouds[0] ?? "");
  const scan = useMutation({ mutationFn: (target: string) => belay.admin.listOrphans({ target }) });
  const found = scan.data;
  return (
    <Stack>
      <Text size="sm">An orphan carries Belay's mark, but no record knows it.</Text>
      <Group align="flex-end">
        <NativeSelect
          label="Target"
          data={clouds}
          value={chosen}
          onChange={(event) => {
            setChosen(event.target.value);
            scan.reset();
          }}
        />
        <Button loading={scan.isPending} onClick={() => scan.mutate(chosen)}>
          Scan
        </Button>
      </Group>
      <Problem error={scan.error} />
      {found && found.failures.length > 0 && (
        <Notice tone="bad">{["The scan is incomplete.", ...found.failures].join("\n")}</Notice>
      )}
      {found && found.warnings.length > 0 && <Notice tone="warn">{found.warnings.join("\n")}</Notice>}
      {found?.stacks.length === 0 && (
        <div className="empty">No orphans among the {count(found.coveredTypes.length, "type")} that were listed.</div>
      )}
      {found?.stacks.map((lost) => (
        <Lost key={lost.stackId + lost.installation} target={chosen} lost={lost} />
      ))}
    </Stack>
  );
}

function keepNote({ keep, mayBeKept }: OrphanedStack["objects"][number]) {
  if (keep) return " (marked to keep)";
  return mayBeKept ? " (may have been retained)" : "";
}

function Lost({
  target,
  lost: { stackId, stackName, installation, otherInstallation, onRecord, objects },
}: {
  target: string;
  lost: OrphanedStack;
}) {
  const navigate = useNavigate();
  const name = stackName || stackId;
  async function reap(fields: FormData) {
    const { operation } = await belay.admin.reapStack({
      target,
      stackId,
      fromInstallation: fields.has("gone") ? installation : "",
      emptyBuckets: fields.has("empty"),
      deleteUnmarked: fields.has("unmarked"),
    });
    await navigate(`/operations/${operation?.id}`);
  }
  return (
    <Section title={name}>
      <Rows
        label={`Orphans of ${name}`}
        items={objects}
        empty=""
        columns={[
          ["Resource", (object) => object.logicalId + keepNote(object)],
          ["Type", ({ type }) => type],
          ["Physical ID", ({ physicalId }) => <span className="mono">{physicalId}</span>],
          ["Unmarked on it", ({ unmarked }) => unmarked.join(", ")],
        ]}
      />
      {onRecord ? (
        <Text size="sm">The stack is on record here, though these objects are not, so it cannot be reaped.</Text>
      ) : (
        <Group>
          <Ask label="Reap" title={`Reap ${name}`} name={name} act={reap}>
            Deletes these objects by their marks alone, except those marked to keep. One that may have been retained, or has
            something unmarked on it, stays unless you say otherwise.
            {otherInstallation && (
              <Checkbox
                name="gone"
                required
                label={`Another installation (${installation}) made this stack, and I know that it is gone`}
              />
            )}
            <Checkbox name="empty" label="Also destroy the data in its buckets" />
            <Checkbox name="unmarked" label="Also delete what is unmarked, whoever added it, and what may have been retained" />
          </Ask>
        </Group>
      )}
    </Section>
  );
}
