import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { Belay, Code, collect, diagnosticsOf, Job_State, Operation_State, Refusal_Reason, refusalOf } from "../dist/index.js";
import { configFromEnv } from "../dist/node.js";
import { checkout, Server } from "./server.js";

const server = new Server();
before(() => server.start());
after(() => server.remove());

const connect = (config) => new Belay({ server: server.url, token: server.token, ...config });
const specOf = (value) => ({
  source: { case: "bundle", value: { files: [{ path: "t.yaml", content: { case: "text", value } }] } },
});
const waiting = (seconds) =>
  specOf(`Resources: {A: {Type: OS::Heat::TestResource, Properties: {action_wait_secs: {create: ${seconds}}}}}`);

async function readAll(stream, each = () => {}) {
  const items = [];
  for await (const item of stream) await each(item, items.push(item));
  return items;
}

async function restart() {
  await server.kill();
  await server.start();
}

test("the packed package works outside the checkout", (t) => {
  const cwd = mkdtempSync(join(tmpdir(), "belay-user-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  const packed = execFileSync("npm", ["pack", "--silent", join(checkout, "sdk/ts")], { cwd, encoding: "utf8" }).trim();
  writeFileSync(join(cwd, "package.json"), "{}");
  execFileSync("npm", ["install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", `./${packed}`], { cwd });
  const program = `
    import { Belay, Operation_State } from "@belay-run/sdk";
    import { configFromEnv } from "@belay-run/sdk/node";
    const belay = new Belay(configFromEnv());
    const { operation } = await belay.stacks.applyStack({ stack: "packed", spec: ${JSON.stringify(waiting(0))} });
    console.log(Operation_State[(await belay.wait(operation.id)).state]);`;
  assert.equal(
    execFileSync(process.execPath, ["--input-type=module", "-e", program], { cwd, env: server.env, encoding: "utf8" }),
    "SUCCEEDED\n",
  );
});

test("a watch gives each event once through a crash, and a wait outlives it", async () => {
  const belay = connect();
  const { operation } = await belay.stacks.applyStack({ stack: "crash", spec: waiting(2) });
  const waited = belay.wait(operation.id);
  let breaks = 0;
  const messages = await readAll(belay.watch(operation.id, { onDisconnect: () => breaks++ }), (_, nth) => nth === 1 && restart());
  assert.ok(breaks > 0);
  const stored = await collect(
    (pageToken) => belay.stacks.listStackEvents({ stack: "crash", pageToken, pageSize: 2 }),
    (page) => page.events,
  );
  assert.ok(stored.length > 2);
  assert.deepEqual(
    messages.flatMap(({ events }) => events),
    stored,
  );
  assert.equal((await waited).state, Operation_State.SUCCEEDED);
});

test("a watch reopens a silent stream, and stops when told to", async () => {
  const belay = connect({ silenceLimitMs: 200 });
  const { operation } = await belay.stacks.applyStack({ stack: "silent", spec: waiting(60) });
  const stop = new AbortController();
  const causes = [];
  const onDisconnect = (cause) => causes.push(cause.rawMessage) === 2 && stop.abort();
  await assert.rejects(readAll(belay.watch(operation.id, { signal: stop.signal, onDisconnect })), { code: Code.Canceled });
  assert.deepEqual(causes, ["the server has gone silent", "the server has gone silent"]);
});

test("a log gives each byte once through a crash", async () => {
  const belay = connect();
  await belay.targets.createTarget({
    name: "here",
    kind: "shell",
    settings: { "base-dir": join(server.data, "work"), "poll-interval": "250ms" },
  });
  const { job } = await belay.jobs.submitJob({ name: "j", target: "here", spec: { script: "echo one; sleep 3; echo two" } });
  let [breaks, restarted] = [0, undefined];
  const log = belay.readLog({ id: job.id, follow: true }, { onDisconnect: () => breaks++ });
  const pieces = await readAll(log, (piece) => piece.length > 0 && (restarted ??= restart()));
  assert.ok(breaks > 0);
  assert.equal(Buffer.concat(pieces).toString(), "one\ntwo\n");
  assert.equal((await belay.waitJob(job.id)).state, Job_State.SUCCEEDED);
});

test("a lost reply starts nothing twice", async () => {
  let calls = 0;
  const belay = connect({
    async fetch(...request) {
      const response = await fetch(...request);
      if (++calls === 2) throw new TypeError("fetch failed");
      return response;
    },
  });
  await belay.stacks.listStacks({});
  const { operation } = await belay.stacks.createStack({ stack: "once", spec: waiting(0) });
  assert.equal(calls, 3);
  assert.deepEqual(
    (await belay.operations.listOperations({ stack: "once" })).operations.map(({ id }) => id),
    [operation.id],
  );
});

test("refusals carry their details, and are not repeated", async () => {
  await assert.rejects(connect({ token: "wrong" }).wait("x"), { code: Code.Unauthenticated });
  await assert.rejects(readAll(connect().watch("x")), { code: Code.NotFound });
  await assert.rejects(
    connect({ project: "nowhere" }).stacks.listStacks({}),
    (error) => refusalOf(error).reason === Refusal_Reason.NOT_FOUND,
  );
  await assert.rejects(
    connect().stacks.planStack({ stack: "bad", spec: specOf("Resources:\n  A: 1") }),
    (error) => diagnosticsOf(error)[0].place.line === 2,
  );
});

test("the local token goes only to the local server", () => {
  assert.equal(configFromEnv(server.env).token, server.token);
  assert.equal(configFromEnv({ ...server.env, BELAY_SERVER: server.url }).token, undefined);
});
