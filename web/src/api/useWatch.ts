import type { Event, Operation } from "@belay-run/sdk";
import { useEffect, useState } from "react";
import { cache, refreshRested } from "./queries";
import { belay } from "./session";

export interface Watch {
  operation?: Operation;
  events: Event[];
  disconnected?: boolean;
  error?: unknown;
}

/** Follows an operation, and keeps the rest of the page up with it. Key its component by the ID. */
export function useWatch(id: string): Watch {
  const [watch, setWatch] = useState<Watch>({ events: [] });
  useEffect(() => {
    const stop = new AbortController();
    const onDisconnect = () => setWatch((old) => ({ ...old, disconnected: true }));
    let refresh: ReturnType<typeof setTimeout> | undefined;
    async function follow() {
      let seen: Watch = { events: [] };
      for await (const { events, operation } of belay.watch(id, { signal: stop.signal, onDisconnect })) {
        seen = { events: seen.events.concat(events), operation: operation ?? seen.operation };
        setWatch(seen);
        refresh ??= setTimeout(() => {
          refresh = undefined;
          refreshRested();
        }, 300);
      }
      void cache.invalidateQueries();
    }
    follow().catch((error: unknown) => stop.signal.aborted || setWatch((old) => ({ ...old, error })));
    return () => {
      stop.abort();
      clearTimeout(refresh);
    };
  }, [id]);
  return watch;
}
