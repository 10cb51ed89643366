import { defineConfig } from "@playwright/test";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
if (!executablePath) throw new Error("The console's tests need Chromium. Install it, or set CHROMIUM to its path.");

export default defineConfig({
  testDir: "test",
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  timeout: 150_000,
  expect: { timeout: 20_000 },
  use: { actionTimeout: 20_000, viewport: { width: 1280, height: 800 }, launchOptions: { executablePath } },
});
