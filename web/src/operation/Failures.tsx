import { Operation_Phase, Operation_State, type Failure, type Operation, type Place } from "@belay-run/sdk";
import { Group, Stack, Title } from "@mantine/core";
import type { ReactNode } from "react";
import { useRevision } from "../api/queries";
import { textOf } from "../deploy/files";
import { words } from "../ui/format";
import { Notice } from "../ui/Loaded";
import { To } from "../ui/Page";
import { Advised } from "../ui/Remedies";
import { Rows } from "../ui/Rows";
import { titleOf } from "./OperationRows";

/** Why an operation did not succeed, root cause first. Its children are the ways out. */
export function Failures({ operation, children }: { operation: Operation; children?: ReactNode }) {
  const {
    id,
    state,
    reason,
    failures: [root, ...rest],
  } = operation;
  const cancelled = state === Operation_State.CANCELLED;
  if (!root && !cancelled && state !== Operation_State.FAILED) return reason ? <Notice tone="idle">{reason}</Notice> : null;
  return (
    <Notice tone={cancelled ? "warn" : "bad"}>
      <Stack gap="xs">
        <Title order={2}>
          {root?.logicalId ? `Root cause: ${root.logicalId}` : `${titleOf(operation)} ${cancelled ? "was cancelled" : "failed"}`}
        </Title>
        <div>
          <Advised message={root?.message ?? reason} remedies={root?.remedies ?? []} stack={operation.stackName} />
        </div>
        {root?.place?.line ? <Excerpt operation={operation} place={root.place} /> : null}
        {rest.length > 0 && (
          <Rows<Failure>
            label="Other failures"
            items={rest}
            empty=""
            columns={[
              ["Also failed", ({ logicalId }) => <b>{logicalId}</b>, "25%"],
              ["While", ({ phase }) => words(Operation_Phase[phase]), 130],
              ["Cause", ({ message, remedies }) => <Advised message={message} remedies={remedies} stack={operation.stackName} />],
            ]}
          />
        )}
        <Group gap="xs">
          {children}
          {children && <To path={`/operations/${id}`}>See the timeline</To>}
        </Group>
      </Stack>
    </Notice>
  );
}

function Excerpt({ operation, place: { file, line } }: { operation: Operation; place: Place }) {
  const { data: revision } = useRevision(operation.stackId, operation.revision);
  const first = Math.max(line - 1, 1);
  const lines = textOf(revision?.bundle?.files.find(({ path }) => path === file))
    ?.split("\n")
    .slice(first - 1, line + 4);
  const search = new URLSearchParams({ tab: "template", revision: String(revision?.number ?? 0), file, line: String(line) });
  return (
    <>
      <div>
        <To path={`/stacks/${operation.stackId}?${search}`}>
          {file}, line {line}
        </To>
      </div>
      {lines && (
        <pre className="frame mono excerpt">
          {lines.map((text, index) => {
            const Line = first + index === line ? "mark" : "span";
            return <Line key={index}>{`${String(first + index).padStart(3)}  ${text.slice(0, 300)}`}</Line>;
          })}
        </pre>
      )}
    </>
  );
}
