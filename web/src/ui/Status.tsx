import { words } from "./format";

export type Tone = "good" | "busy" | "warn" | "bad" | "idle";

// The first match wins. The API's enums share their words, so one table serves all.
const tones: [RegExp, Tone][] = [
  [/FAILED$|^(ALARM|MISSING|FOREIGN|ERROR|REMOVE|REPLACE)$/, "bad"],
  [/IN_PROGRESS$|^(QUEUED|SUBMITTING|PENDING|RUNNING|UPDATE|IMPORT)$/, "busy"],
  [/ROLLBACK|^(CANCELLED|UNKNOWN|CHANGED|UNCHECKED|WARNING|FORCED)$/, "warn"],
  [/^(CREATE|UPDATE)_COMPLETE$|^(SUCCEEDED|OK|IN_SYNC|CURRENT|ADD)$/, "good"],
];

export const toneOf = (name = ""): Tone => tones.find(([pattern]) => pattern.test(name))?.[1] ?? "idle";

/** The name of any state or status, in its colour. */
export function Status({ name }: { name?: string }) {
  return (
    <span className="status" data-tone={toneOf(name)}>
      {words(name)}
    </span>
  );
}
