import { Operation_Phase, timestampMs, type Event } from "@belay-run/sdk";
import { toneOf } from "../ui/Status";
import { subjectOf } from "./subject";

/** One stretch of work on a resource or job. Times are in milliseconds. */
export interface Span {
  name: string;
  status: string;
  phase: Operation_Phase;
  start: number;
  end: number;
  /** The sequences of its first and last events, which order what the clock cannot. */
  first: number;
  last: number;
  /** A nested stack's span only sums up those inside it. */
  nest: boolean;
  critical: boolean;
}

/** Pairs each start with its end. Work that has not ended lasts until the last event. */
export function spansOf(events: Event[]): Span[] {
  const spans: Span[] = [];
  const open = new Map<string, Span>();
  let latest = { end: 0, last: 0 };
  for (const event of events) {
    latest = { end: event.time ? timestampMs(event.time) : latest.end, last: Number(event.sequence) };
    const { subject, phase } = event;
    const { name, status } = subjectOf(event);
    if ((subject.case !== "resource" && subject.case !== "job") || !status || /^(WAITING|SKIPPED)$/.test(status)) continue;
    const key = `${phase} ${name} ${subject.value.id}`;
    let span = open.get(key);
    if (!span) {
      span = { name, status, phase, start: latest.end, first: latest.last, ...latest, nest: !subject.value.id, critical: false };
      spans.push(span);
      open.set(key, span);
    }
    Object.assign(span, latest, { status });
    if (toneOf(status) !== "busy" && status !== "UNKNOWN") open.delete(key);
  }
  for (const span of open.values()) Object.assign(span, latest);
  return spans;
}

/**
 * Marks, in each phase, the chain that decided how long it took: from the last
 * span to end, back through the last thing that each waited for. `waitsFor`
 * gives the dependencies by name. Where they are not on record, as for deleted
 * objects, the last span to end before a start is taken to have released it.
 */
export function markCriticalPath(spans: Span[], waitsFor: Map<string, string[]>): Span[] {
  const heads = new Map<Operation_Phase, Span>();
  for (const span of spans.filter(({ nest }) => !nest).sort((a, b) => b.last - a.last)) {
    const head = heads.get(span.phase);
    if (head) {
      const forwards = span.phase === Operation_Phase.APPLYING || span.phase === Operation_Phase.RUNNING_JOBS;
      const known = forwards ? waitsFor.get(head.name) : undefined;
      const awaited = known?.some((name) => span.name === name || span.name.startsWith(`${name}/`)) ?? true;
      if (span.last > head.first || !awaited) continue;
    }
    span.critical = true;
    heads.set(span.phase, span);
  }
  return spans;
}
