import { ScrollArea } from "@mantine/core";
import { useEffect, useLayoutEffect, useRef, useState } from "react";
import { cache } from "../api/queries";
import { belay } from "../api/session";
import { Notice, Problem } from "../ui/Loaded";

const keptCharacters = 500_000;

interface State {
  text: string;
  cut?: boolean;
  ended?: boolean;
  disconnected?: boolean;
  error?: unknown;
}

/** Follows a log, and stays at its end unless the reader has scrolled away. */
export function Log({ id, task, stderr }: { id: string; task?: number; stderr: boolean }) {
  const [log, setLog] = useState<State>({ text: "" });
  const viewport = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);

  useEffect(() => {
    const stop = new AbortController();
    const note = (change: Partial<State>) => setLog((old) => ({ ...old, ...change }));
    async function follow() {
      const decoder = new TextDecoder();
      let text = "";
      for await (const bytes of belay.readLog(
        { id, task, stderr, follow: true },
        { signal: stop.signal, onDisconnect: () => note({ disconnected: true }) },
      )) {
        text = (text + decoder.decode(bytes, { stream: true })).slice(-keptCharacters);
        setLog({ text, cut: text.length === keptCharacters });
      }
      note({ ended: true, disconnected: false });
      void cache.invalidateQueries();
    }
    follow().catch((error: unknown) => stop.signal.aborted || note({ error }));
    return () => stop.abort();
  }, [id, task, stderr]);

  useLayoutEffect(() => {
    if (atEnd.current && log.text) viewport.current?.scrollTo({ top: viewport.current.scrollHeight });
  }, [log.text]);

  function scrolled() {
    const box = viewport.current;
    if (box) atEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 24;
  }
  return (
    <>
      <Problem error={log.error} />
      {log.disconnected && <Notice tone="warn">The server cannot be reached. Reconnecting…</Notice>}
      {log.cut && <Notice tone="idle">Only the end is shown. Download the workspace for all of it.</Notice>}
      <ScrollArea.Autosize
        className="frame"
        mah="60vh"
        type="auto"
        scrollbars="y"
        viewportRef={viewport}
        viewportProps={{ tabIndex: 0 }}
        onScrollPositionChange={scrolled}
      >
        <pre className="log mono" role="log">
          {log.text || (log.ended ? "(The log is empty.)" : "(Nothing yet.)")}
        </pre>
      </ScrollArea.Autosize>
    </>
  );
}
