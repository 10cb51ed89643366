import { create, type DescMessage, type MessageInitShape } from "@bufbuild/protobuf";
import { Code, ConnectError, createClient, type Client } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import * as api from "./gen/index.js";
import { resume, type FollowOptions } from "./resume.js";
import { Retrier, sleep } from "./retry.js";
import { stamp } from "./stamp.js";

export type { FollowOptions };

/** A message as a caller writes it, with any field left out. */
export type Init<Schema extends DescMessage> = MessageInitShape<Schema>;

/** Which server to talk to, and as whom. */
export interface Config {
  /** The base URL. A bare HOST:PORT means plain HTTP. */
  server: string;
  token?: string;
  /** Put in every request that names none. Without it the server takes the token's, or "default". */
  project?: string;
  /** How long a call is repeated while the server is unavailable. 30 seconds by default. */
  retryForMs?: number;
  /** How long a stream may be silent before it is opened again. The default is 2.5 of the server's heartbeats. */
  silenceLimitMs?: number;
  /** Carries the calls, in place of the global fetch. */
  fetch?: typeof fetch;
}

/**
 * Calls one server. A mutation with no request ID is given a random one, and a
 * call that is safe to repeat is repeated while the server is unavailable, so
 * a lost reply starts nothing twice. A server that was never reached fails at once.
 */
export class Belay {
  readonly stacks: Client<typeof api.StackService>;
  readonly operations: Client<typeof api.OperationService>;
  readonly targets: Client<typeof api.TargetService>;
  readonly apps: Client<typeof api.AppService>;
  readonly deployments: Client<typeof api.DeploymentService>;
  /** Fetch cannot stream a request, so uploadFile is not among these. */
  readonly jobs: Omit<Client<typeof api.JobService>, "uploadFile">;
  readonly admin: Client<typeof api.AdminService>;
  readonly alarms: Client<typeof api.AlarmService>;
  readonly tokens: Client<typeof api.TokenService>;
  readonly signIn: Client<typeof api.SignInService>;

  private readonly retrier: Retrier;
  private readonly silenceLimitMs: number;

  constructor(config: Config) {
    this.retrier = new Retrier(config.retryForMs ?? 30_000);
    this.silenceLimitMs = config.silenceLimitMs ?? 37_500;
    const transport = createConnectTransport({
      baseUrl: baseUrl(config.server),
      useBinaryFormat: true,
      // The stamp comes first, so that all tries share one request ID.
      interceptors: [stamp(config.token ?? "", config.project ?? ""), this.retrier.interceptor],
      // A redirect could carry the token to another server.
      fetch: (input, init) => (config.fetch ?? fetch)(input, { ...init, redirect: "error" }),
    });
    this.stacks = createClient(api.StackService, transport);
    this.operations = createClient(api.OperationService, transport);
    this.targets = createClient(api.TargetService, transport);
    this.apps = createClient(api.AppService, transport);
    this.deployments = createClient(api.DeploymentService, transport);
    this.jobs = createClient(api.JobService, transport);
    this.admin = createClient(api.AdminService, transport);
    this.alarms = createClient(api.AlarmService, transport);
    this.tokens = createClient(api.TokenService, transport);
    this.signIn = createClient(api.SignInService, transport);
  }

  /**
   * Follows an operation through any restart of the server, yielding each event
   * once and in order. The last message holds the operation, done. One that
   * failed is not an error: look at its state.
   */
  async *watch(id: string, options: FollowOptions & { after?: bigint } = {}): AsyncGenerator<api.WatchOperationResponse> {
    let afterSequence = options.after ?? 0n;
    const { operations } = this;
    async function* open(signal: AbortSignal) {
      yield* operations.watchOperation({ id, afterSequence }, { signal });
      throw new ConnectError("the stream ended before the operation did", Code.Unavailable);
    }
    for await (const message of resume(open, this.retrier, this.silenceLimitMs, options)) {
      afterSequence = message.events.at(-1)?.sequence ?? afterSequence;
      yield message;
      if (message.operation?.done) return;
    }
  }

  /** Returns an operation once it is done, whether it succeeded or not. It reads no events. */
  async wait(id: string, options: FollowOptions = {}): Promise<api.Operation> {
    const { operations } = this;
    async function* open(signal: AbortSignal) {
      for (;;) yield await operations.waitOperation({ id, timeout: { seconds: 15n } }, { signal });
    }
    for await (const { operation } of resume(open, this.retrier, this.silenceLimitMs, options)) {
      if (operation?.done) return operation;
    }
    throw new ConnectError("the wait ended before the operation did", Code.Internal);
  }

  /** Returns a job once it is done, whether it succeeded or not. */
  async waitJob(id: string, { signal }: { signal?: AbortSignal } = {}): Promise<api.Job> {
    for (;;) {
      const { job } = await this.jobs.getJob({ id }, { signal });
      if (job?.done) return job;
      await sleep(500, signal);
    }
  }

  /**
   * Yields a job's log, each byte once. With `follow` it goes on until the job
   * is done. A piece may be empty, and may end inside a character.
   */
  async *readLog(request: Init<typeof api.ReadJobLogRequestSchema>, options: FollowOptions = {}): AsyncGenerator<Uint8Array> {
    const next = { ...create(api.ReadJobLogRequestSchema, request) };
    const open = (signal?: AbortSignal) => this.jobs.readJobLog(next, { signal });
    for await (const message of next.follow ? resume(open, this.retrier, this.silenceLimitMs, options) : open(options.signal)) {
      next.offset = message.nextOffset;
      yield message.data;
    }
  }
}

/** Spells a server's address in one way, so that two can be compared. */
export function baseUrl(server: string): string {
  const full = server.includes("://") ? server : `http://${server}`;
  if (!/^https?:/.test(full) || !URL.canParse(full)) {
    throw new Error(`server address "${server}" is not an HTTP URL; write it like http://127.0.0.1:7420`);
  }
  return new URL(full).href.replace(/\/+$/, "");
}
