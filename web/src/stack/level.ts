import { Resource_Standing, Resource_Status, type Resource } from "@belay-run/sdk";
import { count } from "../ui/format";
import { graphLimit, type GraphNode } from "../ui/Graph";
import { toneOf } from "../ui/Status";

const urgency = ["idle", "good", "warn", "busy", "bad"];
const urgencyOf = (status: string) => urgency.indexOf(toneOf(status));

/**
 * The nodes directly inside a nested stack, whose path is "" or ends in "/".
 * Each stands for all the objects under it, and takes their most urgent status.
 */
export function levelOf(resources: Resource[], inside: string): GraphNode[] {
  const nameOf = ({ logicalId }: Resource) => logicalId.slice(inside.length).split("/", 1)[0] ?? "";
  const within = resources.filter(({ logicalId }) => logicalId.startsWith(inside));
  const names = new Map(within.map((resource) => [resource.id, nameOf(resource)]));
  return Array.from(Map.groupBy(within, nameOf), ([name, all]) => {
    const members = all.filter(({ logicalId }) => logicalId !== inside + name).length;
    const current = all.filter(({ standing }) => standing !== Resource_Standing.OBSOLETE);
    const after = new Set(
      (current.length > 0 ? current : all).flatMap(({ dependsOn }) => dependsOn.flatMap((id) => names.get(id) ?? [])),
    );
    after.delete(name);
    return {
      id: name,
      label: name,
      detail: members > 0 ? `${count(members, "resource")} inside` : (all.at(-1)?.type ?? ""),
      status: all.map(({ status }) => Resource_Status[status] ?? "").reduce((a, b) => (urgencyOf(a) > urgencyOf(b) ? a : b)),
      after: [...after].sort(),
      opens: members > 0,
    };
  });
}

/** Gathers the nodes of a large level into one for each type and status. */
export function collapse(nodes: GraphNode[]): GraphNode[] | undefined {
  if (nodes.length <= graphLimit) return undefined;
  const kindOf = ({ opens, detail }: GraphNode) => (opens ? "" : detail);
  const groupOf = new Map(nodes.map((node) => [node.id, `${kindOf(node)} ${node.status}`.trim()]));
  return Array.from(
    Map.groupBy(nodes, ({ id }) => groupOf.get(id) ?? ""),
    ([id, members]) => {
      const first = members[0] as GraphNode;
      const after = new Set(members.flatMap((member) => member.after.flatMap((name) => groupOf.get(name) ?? [])));
      after.delete(id);
      return {
        id,
        label: count(members.length, "resource"),
        detail: kindOf(first) || "Nested",
        status: first.status,
        after: [...after].sort(),
        opens: true,
      };
    },
  );
}
