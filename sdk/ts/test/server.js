// Runs the built binary for the tests of the SDK and of the console.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const checkout = fileURLToPath(new URL("../../..", import.meta.url));
const binary = process.env.BELAY_TEST_BINARY ?? join(checkout, "bin/belay");

export class Server {
  data = mkdtempSync(join(tmpdir(), "belay-"));
  env = { PATH: process.env.PATH, HOME: this.data, BELAY_DATA: this.data };
  /** The address of a relay, which stays the same when the server comes back on another port. */
  url = "";
  token = "";
  #port = 0;
  #process;
  #relay = createServer((client) => {
    if (!this.#port) return client.destroy();
    const server = connect(this.#port, "127.0.0.1");
    client
      .on("error", () => server.destroy())
      .pipe(server)
      .on("error", () => client.destroy())
      .pipe(client);
  }).unref();

  async start() {
    const urlFile = join(this.data, "server.url");
    rmSync(urlFile, { force: true });
    let log = "";
    this.#process = spawn(binary, ["serve", "--allow-local-exec", "--listen", "127.0.0.1:0"], { env: this.env });
    this.#process.stderr.on("data", (text) => (log += text));
    await once(this.#process, "spawn");
    while (!existsSync(urlFile)) {
      if (this.#process.exitCode !== null) throw new Error(`The server did not start:\n${log}`);
      await sleep(20);
    }
    this.#port = Number(new URL(readFileSync(urlFile, "utf8")).port);
    this.token = readFileSync(join(this.data, "admin.token"), "utf8").trim();
    if (!this.url) await once(this.#relay.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${this.#relay.address().port}`;
    return this;
  }

  async kill() {
    this.#port = 0;
    if (this.#process.kill("SIGKILL")) await once(this.#process, "exit");
  }

  async remove() {
    await this.kill();
    this.#relay.close();
    rmSync(this.data, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Runs a command of the CLI, and returns what it printed. */
  async cli(...args) {
    const env = { ...this.env, BELAY_SERVER: this.url, BELAY_TOKEN: this.token };
    return (await promisify(execFile)(binary, args, { env, cwd: checkout })).stdout.trim();
  }
}
