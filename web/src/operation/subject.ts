import { Job_State, Resource_Status, Stack_Status, type Event } from "@belay-run/sdk";

/** What an event is about, and the name of the state that it entered. */
export function subjectOf({ subject }: Event): { name: string; status?: string } {
  switch (subject.case) {
    case "resource":
      return { name: subject.value.logicalId, status: Resource_Status[subject.value.status] };
    case "job":
      return { name: subject.value.name, status: Job_State[subject.value.state] };
    case "stack":
      return { name: "The stack", status: Stack_Status[subject.value.status] };
    default:
      return { name: subject.value?.logicalId ?? "" };
  }
}
