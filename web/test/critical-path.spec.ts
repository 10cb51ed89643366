import { Operation_Phase, Resource_Status, type Event } from "@belay-run/sdk";
import { expect, test } from "@playwright/test";
import { markCriticalPath, spansOf } from "../src/operation/spans";

/** "+A" starts A and "-A" ends it, a second apart. */
function criticalPath(story: string, waitsFor: Record<string, string[]>): string[] {
  const events = story.split(" ").map(([sign, logicalId], index) => {
    const status = sign === "+" ? Resource_Status.CREATE_IN_PROGRESS : Resource_Status.CREATE_COMPLETE;
    const subject = { case: "resource", value: { id: logicalId, logicalId, status } };
    return {
      sequence: BigInt(index + 1),
      time: { seconds: BigInt(index), nanos: 0 },
      phase: Operation_Phase.APPLYING,
      subject,
    } as Event;
  });
  return markCriticalPath(spansOf(events), new Map(Object.entries(waitsFor))).flatMap(({ name, critical }) =>
    critical ? name : [],
  );
}

test("the critical path follows dependencies, and the order of events where they are unknown", () => {
  const story = "+A +B +X -A -B -X +C -C";
  expect(criticalPath(story, { A: [], B: [], X: [], C: ["A", "B"] })).toEqual(["B", "C"]);
  expect(criticalPath(story, {})).toEqual(["X", "C"]);
});
