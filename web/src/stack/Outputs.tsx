import type { Stack } from "@belay-run/sdk";
import { Stack as Column } from "@mantine/core";
import { valueText, when } from "../ui/format";
import { Facts, Section } from "../ui/Page";
import { Rows } from "../ui/Rows";

const pairs = (map: Record<string, string>) =>
  Object.entries(map)
    .map(([key, value]) => `${key} = ${value}`)
    .sort()
    .join("\n");

export function Outputs({ stack }: { stack: Stack }) {
  const parameters = Object.fromEntries(Object.entries(stack.parameters).map(([name, value]) => [name, valueText(value)]));
  return (
    <Column gap="lg">
      <Rows
        label="Outputs"
        items={stack.outputs}
        empty="No outputs."
        columns={[
          ["Output", ({ name }) => <b>{name}</b>, "20%"],
          ["Value", ({ value }) => <span className="mono">{valueText(value)}</span>],
          ["Description", ({ description, exportName }) => `${description}${exportName && ` (exported as ${exportName})`}`],
        ]}
      />
      <Section title="Settings">
        <Facts
          of={{
            Parameters: pairs(parameters),
            Targets: pairs(stack.targets),
            Tags: pairs(stack.tags),
            Created: when(stack.createTime),
            Expires: when(stack.expireTime),
            ID: stack.id,
          }}
        />
      </Section>
    </Column>
  );
}
