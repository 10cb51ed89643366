import { fromValue, timestampMs, type Place, type Timestamp, type Value } from "@belay-run/sdk";

/** "UPDATE_FAILED" as "Update failed". */
export const words = (name = "UNKNOWN") => name.charAt(0) + name.slice(1).toLowerCase().replaceAll("_", " ");

export const count = (n: number, noun: string) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
export const when = (time?: Timestamp) => (time ? dateAndTime.format(timestampMs(time)) : "");

export function span(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60 ? `${minutes} min ${Math.floor(ms / 1000) % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const between = (start?: Timestamp, end?: Timestamp) => (start && end ? span(timestampMs(end) - timestampMs(start)) : "");

export const jsonText = (json: unknown) => (typeof json === "string" ? json : (JSON.stringify(json) ?? ""));
export const valueText = (value?: Value) => jsonText(fromValue(value));

export const placeText = (place?: Place) => [place?.file, place?.line, place?.column].filter(Boolean).join(":");
