import { Revision_State, type File, type Revision, type Stack } from "@belay-run/sdk";
import { Stack as Column, Group, NativeSelect } from "@mantine/core";
import { useSearchParams } from "react-router";
import { shownRevision, useList, useRevision } from "../api/queries";
import { belay } from "../api/session";
import { textOf } from "../deploy/files";
import { Editor } from "../ui/Editor";
import { valueText, when } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import { Section, To } from "../ui/Page";
import { Rows } from "../ui/Rows";
import { Status } from "../ui/Status";

function shownText(file: File): string {
  if (file.content.case === "withheld") return "(This file can hold secrets. Reading it needs the role operator.)";
  return textOf(file) ?? "(This file is not text.)";
}

export function Template({ stack }: { stack: Stack }) {
  const [search, setSearch] = useSearchParams();
  return (
    <Loaded query={useRevision(stack.id, Number(search.get("revision")) || shownRevision(stack))}>
      {({ bundle, number }) => {
        const file = bundle?.files.find(({ path }) => path === (search.get("file") ?? bundle.entry)) ?? bundle?.files[0];
        if (!bundle || !file) return <div className="empty">This stack has no template.</div>;
        return (
          <Column gap="xs">
            <NativeSelect
              label={`File of revision ${number}`}
              maw={420}
              data={bundle.files.map(({ path }) => path)}
              value={file.path}
              onChange={(event) => setSearch({ tab: "template", revision: String(number), file: event.target.value })}
            />
            <Editor
              key={`${number} ${file.path} ${search.get("line")}`}
              label="Template"
              text={shownText(file)}
              line={Number(search.get("line"))}
            />
          </Column>
        );
      }}
    </Loaded>
  );
}

export function Revisions({ stack }: { stack: Stack }) {
  const [search, setSearch] = useSearchParams();
  const query = useList(
    ["revisions", stack.id],
    (page) => belay.stacks.listRevisions({ ...page, stack: stack.id }),
    (page) => page.revisions,
  );
  return (
    <Loaded query={query}>
      {(revisions) => {
        const numbers = revisions.map(({ number }) => String(number));
        const [from, to] = [search.get("from") ?? numbers[1], search.get("to") ?? numbers[0]];
        return (
          <Column gap="lg">
            <Rows
              label="Revisions"
              items={revisions}
              empty="No revisions."
              columns={[
                ["Revision", ({ number }) => <To path={`?tab=template&revision=${number}`}>Revision {number}</To>],
                ["State", ({ state }) => <Status name={Revision_State[state]} />],
                ["Made", ({ createTime, operationId }) => <To path={`/operations/${operationId}`}>{when(createTime)}</To>],
                [
                  "Action",
                  ({ number, state }) =>
                    !stack.app &&
                    state !== Revision_State.CURRENT && (
                      <To path={`/stacks/${stack.id}/update?revision=${number}`}>Deploy this again</To>
                    ),
                ],
              ]}
            />
            {from && to && (
              <Section title="Differences">
                <Group>
                  <NativeSelect
                    label="From"
                    data={numbers}
                    value={from}
                    onChange={(event) => setSearch({ tab: "revisions", from: event.target.value, to })}
                  />
                  <NativeSelect
                    label="To"
                    data={numbers}
                    value={to}
                    onChange={(event) => setSearch({ tab: "revisions", from, to: event.target.value })}
                  />
                </Group>
                <Comparison key={`${from} ${to}`} stack={stack.id} from={Number(from)} to={Number(to)} />
              </Section>
            )}
          </Column>
        );
      }}
    </Loaded>
  );
}

/** A revision as named texts: its settings, then its files. */
function textsOf({ parameters, targets, tags, bundle }: Revision): Map<string, string> {
  const settings = [
    ...Object.entries(parameters).map(([name, value]) => `parameter ${name}: ${valueText(value)}`),
    ...Object.entries(targets).map(([alias, target]) => `target ${alias}: ${target}`),
    ...Object.entries(tags).map(([key, value]) => `tag ${key}: ${value}`),
  ];
  const files = (bundle?.files ?? []).map((file) => [file.path, shownText(file)] as const);
  return new Map([["Parameters, targets and tags", settings.sort().join("\n")], ...files]);
}

function Comparison({ stack, from, to }: { stack: string; from: number; to: number }) {
  const [older, newer] = [useRevision(stack, from), useRevision(stack, to)];
  function compare(before: Map<string, string>, after: Map<string, string>) {
    const changed = [...new Set([...before.keys(), ...after.keys()])].filter((name) => before.get(name) !== after.get(name));
    if (changed.length === 0)
      return <div className="empty">They read the same. Secrets, and files that cannot be shown, are not compared.</div>;
    return changed.map((name) => (
      <div key={name}>
        <b className="mono">{name}</b>
        <Editor label={name} original={before.get(name) ?? ""} text={after.get(name) ?? ""} />
      </div>
    ));
  }
  return <Loaded query={older}>{(a) => <Loaded query={newer}>{(b) => compare(textsOf(a), textsOf(b))}</Loaded>}</Loaded>;
}
