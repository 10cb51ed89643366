import type { Resource, Stack } from "@belay-run/sdk";
import { Breadcrumbs, Stack as Column, Text } from "@mantine/core";
import { useMemo } from "react";
import { useSearchParams } from "react-router";
import { useResources } from "../api/queries";
import { Graph, type GraphNode } from "../ui/Graph";
import { Loaded } from "../ui/Loaded";
import { To } from "../ui/Page";
import { collapse, levelOf } from "./level";
import { ResourceDrawer } from "./Resources";

export function StackGraph({ stack }: { stack: Stack }) {
  return <Loaded query={useResources(stack)}>{(resources) => <Level name={stack.name} resources={resources} />}</Loaded>;
}

function Level({ name, resources }: { name: string; resources: Resource[] }) {
  const [search, setSearch] = useSearchParams();
  const inside = search.get("in") ?? "";
  const nodes = useMemo(() => levelOf(resources, inside), [resources, inside]);
  const groups = useMemo(() => collapse(nodes), [nodes]);
  const steps = inside.split("/").slice(0, -1);

  function select({ id, opens }: GraphNode) {
    if (groups) setSearch({ tab: "resources", filter: `${inside} ${id}`.trim() });
    else setSearch(opens ? { in: `${inside}${id}/` } : { in: inside, resource: inside + id });
  }
  return (
    <Column gap="xs">
      {inside && (
        <Breadcrumbs fz="sm">
          {[name, ...steps].map((step, depth) => (
            <span key={depth}>
              {depth === steps.length ? (
                step
              ) : (
                <To
                  path={`?${new URLSearchParams({
                    in: steps
                      .slice(0, depth)
                      .map((part) => `${part}/`)
                      .join(""),
                  })}`}
                >
                  {step}
                </To>
              )}
            </span>
          ))}
        </Breadcrumbs>
      )}
      {groups && (
        <Text size="sm" c="dimmed">
          These are too many to draw, so they are gathered by type and status. Choose a group to list it.
        </Text>
      )}
      {nodes.length > 0 ? (
        <Graph nodes={groups ?? nodes} onSelect={select} />
      ) : (
        <div className="empty">No resources exist here.</div>
      )}
      <ResourceDrawer resources={resources} />
    </Column>
  );
}
