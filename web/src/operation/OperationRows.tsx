import { Operation_Kind, Operation_State, type Event, type Operation } from "@belay-run/sdk";
import { between, when, words } from "../ui/format";
import { To } from "../ui/Page";
import { Remedies } from "../ui/Remedies";
import { Rows } from "../ui/Rows";
import { Status } from "../ui/Status";
import { subjectOf } from "./subject";

export const titleOf = ({ kind, run, stackName }: Operation) =>
  `${words(Operation_Kind[kind])} ${run ? `${run} of ` : ""}${stackName}`;

export function OperationRows({ operations, empty }: { operations: Operation[]; empty: string }) {
  return (
    <Rows
      label="Operations"
      items={operations}
      empty={empty}
      columns={[
        ["Operation", (operation) => <To path={`/operations/${operation.id}`}>{titleOf(operation)}</To>],
        ["State", ({ state }) => <Status name={Operation_State[state]} />, 140],
        ["Started", ({ createTime }) => when(createTime), 220],
        [
          "Took",
          ({ done, progress, createTime, endTime }) =>
            done ? between(createTime, endTime) : `${progress?.done ?? 0} of ${progress?.total ?? 0} done`,
          150,
        ],
      ]}
    />
  );
}

export function EventRows({ events }: { events: Event[] }) {
  return (
    <Rows
      label="Events"
      items={events}
      empty="No events yet."
      columns={[
        ["Time", ({ time }) => when(time), 210],
        ["Subject", (event) => <b>{subjectOf(event).name}</b>, "20%"],
        ["Status", (event) => <Status name={subjectOf(event).status ?? "NOTICE"} />, 240],
        [
          "Message",
          ({ message, remedies, subject }) =>
            message && (
              <div className="text">
                {message}
                {subject.case === "notice" && !subject.value.warning && <Remedies of={remedies} />}
              </div>
            ),
        ],
      ]}
    />
  );
}
