import { Resource_Standing, Resource_Status, type Resource, type Stack } from "@belay-run/sdk";
import { Stack as Column, Drawer, Group, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { useSearchParams } from "react-router";
import { useResources } from "../api/queries";
import { count, jsonText, when, words } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import { Facts, Section, To } from "../ui/Page";
import { Advised } from "../ui/Remedies";
import { Rows } from "../ui/Rows";
import { Status } from "../ui/Status";

export function Resources({ stack }: { stack: Stack }) {
  const [search] = useSearchParams();
  const [filter, setFilter] = useState(search.get("filter") ?? "");
  const terms = filter.toLowerCase().split(" ");
  function matches({ logicalId, physicalId, type, status }: Resource) {
    const text = `${logicalId} ${physicalId} ${type} ${Resource_Status[status]}`.toLowerCase();
    return terms.every((term) => text.includes(term));
  }
  return (
    <Loaded query={useResources(stack)}>
      {(resources) => {
        const shown = resources.filter(matches);
        return (
          <Column gap="xs">
            <Group>
              <TextInput
                type="search"
                aria-label="Filter"
                placeholder="Filter by name, type or status"
                w={320}
                value={filter}
                onChange={(event) => setFilter(event.target.value)}
              />
              <Text size="sm" c="dimmed">
                {count(shown.length, "resource")}
              </Text>
            </Group>
            <Rows
              label="Resources"
              items={shown}
              empty={filter ? "None matches." : "No resources exist."}
              columns={[
                [
                  "Resource",
                  ({ logicalId }) => (
                    <To path={`?${new URLSearchParams({ tab: "resources", resource: logicalId })}`}>{logicalId}</To>
                  ),
                ],
                ["Type", ({ type }) => type],
                ["Status", ({ status }) => <Status name={Resource_Status[status]} />, 180],
                ["Physical ID", ({ physicalId }) => <span className="mono">{physicalId}</span>, "32%"],
              ]}
            />
            <ResourceDrawer resources={resources} />
          </Column>
        );
      }}
    </Loaded>
  );
}

/** The objects of the logical ID in ?resource=. During a replacement there are two. */
export function ResourceDrawer({ resources }: { resources: Resource[] }) {
  const [search, setSearch] = useSearchParams();
  const chosen = search.get("resource");
  const objects = resources.filter(({ logicalId }) => logicalId === chosen);
  const close = () => setSearch([...search].filter(([name]) => name !== "resource"));
  return (
    <Drawer
      opened={objects.length > 0}
      onClose={close}
      position="right"
      size="lg"
      title={<b>{chosen}</b>}
      closeButtonProps={{ "aria-label": "Close" }}
      transitionProps={{ duration: 0 }}
    >
      {objects.map((object) => (
        <Column key={object.id} mb="xl">
          <Facts
            of={{
              Type: object.type,
              Status: <Status name={Resource_Status[object.status]} />,
              Reason: object.statusReason && <Advised message={object.statusReason} remedies={object.remedies} />,
              Standing: words(Resource_Standing[object.standing]),
              "Physical ID": object.physicalId,
              Target: object.target,
              "Deletion policy": object.deletionPolicy,
              Protected: object.protected ? "Yes" : "",
              Changed: when(object.updateTime),
            }}
          />
          <Values title="Properties" of={object.properties} />
          <Values title="Attributes" of={object.attributes} />
        </Column>
      ))}
    </Drawer>
  );
}

function Values({ title, of = {} }: { title: string; of?: object }) {
  const entries = Object.entries(of).sort(([a], [b]) => a.localeCompare(b));
  return (
    entries.length > 0 && (
      <Section title={title}>
        <Facts
          of={Object.fromEntries(
            entries.map(([name, value]) => [
              name,
              <span key={name} className="mono">
                {jsonText(value)}
              </span>,
            ]),
          )}
        />
      </Section>
    )
  );
}
