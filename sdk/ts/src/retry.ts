import { MethodOptions_IdempotencyLevel } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError, type Interceptor } from "@connectrpc/connect";

/** Tells outages from refusals, and repeats calls through the former. */
export class Retrier {
  /** Whether anything has ever answered. Until then, silence more likely means a wrong address. */
  reached = false;

  constructor(private readonly patienceMs: number) {}

  readonly interceptor: Interceptor = (next) => async (request) => {
    const repeatable =
      !request.stream &&
      (request.method.idempotency !== MethodOptions_IdempotencyLevel.IDEMPOTENCY_UNKNOWN || "requestId" in request.message);
    const giveUp = Date.now() + this.patienceMs;
    const pause = new Backoff();
    for (;;) {
      try {
        const response = await next(request);
        this.reached = true;
        return response;
      } catch (error) {
        if (!this.mayPass(error) || !repeatable || Date.now() >= giveUp) throw error;
      }
      await pause.wait(request.signal);
    }
  };

  /** Takes note of a failure, and reports whether waiting may cure it. */
  mayPass(error: unknown): boolean {
    const { code, cause } = ConnectError.from(error);
    // All that fetch says of a refused or broken connection is TypeError.
    if (cause instanceof TypeError) return this.reached;
    if (code !== Code.Canceled) this.reached = true;
    return code === Code.Unavailable;
  }
}

/** Spaces tries ever further apart, with jitter so that clients do not all return together. */
export class Backoff {
  private ceilingMs = 0;

  reset(): void {
    this.ceilingMs = 0;
  }

  wait(signal?: AbortSignal): Promise<void> {
    this.ceilingMs = Math.min(Math.max(2 * this.ceilingMs, 100), 2000);
    return sleep((this.ceilingMs * (1 + Math.random())) / 2, signal);
  }
}

/** Waits, or fails as a cancelled call does. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = () => {
      clearTimeout(timer);
      reject(ConnectError.from(signal?.reason, Code.Canceled));
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
    if (signal?.aborted) abort();
    else signal?.addEventListener("abort", abort, { once: true });
  });
}
