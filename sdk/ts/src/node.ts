import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { baseUrl, type Config } from "./client.js";

/**
 * Reads BELAY_SERVER, BELAY_TOKEN and BELAY_PROJECT, as the CLI does. With no
 * server it finds the local one through its data folder. With no token it takes
 * that folder's, but only for the local server.
 */
export function configFromEnv(env: Record<string, string | undefined> = process.env): Config {
  const { BELAY_SERVER: given, BELAY_PROJECT: project } = env;
  const token = env.BELAY_TOKEN?.trim();
  if (given && token) return { server: given, token, project };

  const data = env.BELAY_DATA || join(env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "belay");
  const local = baseUrl(readIfThere(join(data, "server.url")) || "127.0.0.1:7420");
  const server = baseUrl(given || local);
  return { server, token: token || (server === local ? readIfThere(join(data, "admin.token")) : undefined), project };
}

function readIfThere(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8").trim();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw new Error(`cannot read ${path}; set BELAY_SERVER and BELAY_TOKEN instead`, { cause: error });
  }
}
