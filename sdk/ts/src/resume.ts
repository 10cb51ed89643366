import { Code, ConnectError } from "@connectrpc/connect";
import { Backoff, type Retrier } from "./retry.js";

export interface FollowOptions {
  /** Stops following. What is followed goes on. */
  signal?: AbortSignal;
  /** Called with the cause before each new try to connect. */
  onDisconnect?: (cause: ConnectError) => void;
}

/**
 * Yields the messages of a stream, and opens it again whenever it breaks or
 * falls silent. `open` must start after the last message that was yielded.
 */
export async function* resume<Message>(
  open: (signal: AbortSignal) => AsyncIterable<Message>,
  retrier: Retrier,
  silenceLimitMs: number,
  { signal, onDisconnect }: FollowOptions,
): AsyncGenerator<Message> {
  const pause = new Backoff();
  for (;;) {
    const connection = new AbortController();
    const hangUp = () => connection.abort(signal?.reason);
    if (signal?.aborted) hangUp();
    signal?.addEventListener("abort", hangUp);
    // A frozen server, or a lost route, closes nothing.
    const listen = () =>
      setTimeout(() => connection.abort(new ConnectError("the server has gone silent", Code.Unavailable)), silenceLimitMs);
    let watchdog = listen();
    try {
      for await (const message of open(connection.signal)) {
        clearTimeout(watchdog); // a slow consumer is not a silent server
        pause.reset();
        yield message;
        watchdog = listen();
      }
      return;
    } catch (error) {
      const cause = ConnectError.from(error);
      if (signal?.aborted || !(connection.signal.aborted || cutShort(cause) || retrier.mayPass(cause))) throw cause;
      onDisconnect?.(cause);
    } finally {
      clearTimeout(watchdog);
      signal?.removeEventListener("abort", hangUp);
      connection.abort();
    }
    await pause.wait(signal);
  }
}

// A proxy may end a stream in good order, though between or inside messages.
// Connect has no code for that, only these words.
function cutShort(error: ConnectError): boolean {
  return /missing EndStreamResponse|premature end of stream|incomplete envelope/.test(error.rawMessage);
}
