import "@xyflow/react/dist/style.css";

import dagre from "@dagrejs/dagre";
import { useComputedColorScheme } from "@mantine/core";
import { useMediaQuery } from "@mantine/hooks";
import {
  Controls,
  Handle,
  MarkerType,
  Position,
  ReactFlow,
  useReactFlow,
  useStore,
  type Node,
  type NodeProps,
} from "@xyflow/react";
import { useEffect, useMemo } from "react";
import { words } from "./format";
import { toneOf } from "./Status";

export type GraphNode = {
  id: string;
  label: string;
  detail: string;
  /** The name of a status or state. */
  status: string;
  /** The IDs of the nodes that it waits for. */
  after: string[];
  /** Whether it stands for several. */
  opens?: boolean;
};

/** More nodes than this are slow to lay out, and too many to read. */
export const graphLimit = 120;

const size = { width: 190, height: 68 };
const fitting = { maxZoom: 1 };
const nodeTypes = { box: Box };

function Box({ data, sourcePosition, targetPosition }: NodeProps<Node<GraphNode>>) {
  return (
    <>
      <Handle type="target" position={targetPosition ?? Position.Left} />
      <button
        type="button"
        className="node"
        data-tone={toneOf(data.status)}
        data-opens={data.opens || undefined}
        title={data.label}
      >
        <strong>{data.label}</strong> <span>{data.detail}</span> <span>{words(data.status)}</span>
      </button>
      <Handle type="source" position={sourcePosition ?? Position.Right} />
    </>
  );
}

function layOut(shape: string, downwards: boolean) {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: downwards ? "TB" : "LR", nodesep: 20, edgesep: 70, ranksep: 48 });
  const nodes = JSON.parse(shape) as [id: string, after: string[]][];
  for (const [id] of nodes) graph.setNode(id, { ...size });
  for (const [id, after] of nodes) for (const source of after) if (graph.hasNode(source)) graph.setEdge(source, id, {});
  dagre.layout(graph);
  return graph;
}

/** Brings all into view when the frame or the graph changes shape. */
function Fit({ shape }: { shape: string }) {
  const { fitView } = useReactFlow();
  const frame = useStore(({ width, height }) => width * height);
  useEffect(() => {
    if (frame > 0 && shape) void fitView(fitting);
  }, [fitView, frame, shape]);
  return <Controls showInteractive={false} fitViewOptions={fitting} />;
}

/** A dependency graph. Arrows point from what comes first to what waits for it. */
export function Graph({ nodes, onSelect }: { nodes: GraphNode[]; onSelect: (node: GraphNode) => void }) {
  const downwards = useMediaQuery("(max-width: 48em)", false, { getInitialValueInEffect: false });
  // A change of colour moves nothing, and keeps the user's zoom.
  const shape = JSON.stringify(nodes.map(({ id, after }) => [id, after]));
  const layout = useMemo(() => layOut(shape, downwards), [shape, downwards]);
  return (
    <div className="frame graph" style={{ height: `clamp(260px, ${(layout.graph().height ?? 0) + 80}px, 65vh)` }}>
      <ReactFlow
        key={String(downwards)}
        nodes={nodes.map((data) => ({
          id: data.id,
          type: "box",
          data,
          ...size,
          measured: size,
          position: { x: layout.node(data.id).x ?? 0, y: layout.node(data.id).y ?? 0 },
          sourcePosition: downwards ? Position.Bottom : Position.Right,
          targetPosition: downwards ? Position.Top : Position.Left,
        }))}
        edges={layout
          .edges()
          .map(({ v, w }) => ({ id: `${v} ${w}`, source: v, target: w, markerEnd: { type: MarkerType.ArrowClosed } }))}
        nodeTypes={nodeTypes}
        onNodeClick={(_, node) => onSelect(node.data)}
        colorMode={useComputedColorScheme()}
        fitView
        fitViewOptions={fitting}
        minZoom={0.1}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        zoomOnScroll={false}
        preventScrolling={false}
      >
        <Fit shape={shape} />
      </ReactFlow>
    </div>
  );
}
