import { expect } from "@playwright/test";
import { existsSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Server } from "../../sdk/ts/test/server.js";
import { confirm, expectStatus, follow, inspect, openTab, press, row, test, writeTemplate } from "./console";

test("roll back a held stack, sweep what failed, and reap orphans", async ({ page, server }) => {
  const failing = writeTemplate(server, {
    Resources: { Doomed: { Type: "OS::Heat::TestResource", Properties: { fail: true } } },
  });
  await expect(server.cli("stack", "up", "doomed", "-f", failing, "--on-failure", "hold", "--yes")).rejects.toMatchObject({
    code: 1,
  });
  await server.cli("stack", "up", "network", "-f", "examples/cells/fleet.yaml", "--yes");
  await expect(page.getByRole("region", { name: "Broken" })).toContainText("Create failed");
  await inspect(page, "overview");
  await follow(page, "doomed");
  await press(page, "Roll back");
  await confirm(page, "Roll back", "doomed");
  await expectStatus(page, "Rollback complete");

  await follow(page, "Admin");
  await press(page, "Preview");
  await expect(row(page, "doomed")).toContainText("Will be removed");
  await inspect(page, "sweep");
  await press(page, "Sweep");
  await confirm(page, "Sweep", "sweep");
  await follow(page, "Follow its removal");
  await expectStatus(page, "Succeeded");
  await follow(page, "Stacks");
  await expect(page.getByRole("table").getByRole("link")).toHaveText(["network"]);
  await inspect(page, "stacks");

  // The files of a server whose record is lost.
  const lost = await new Server().start();
  try {
    await lost.cli("stack", "up", "site", "-f", "examples/site/site.yaml", "--yes");
    for (const name of readdirSync(join(server.data, "local"))) rmSync(join(server.data, "local", name), { recursive: true });
    for (const name of readdirSync(join(lost.data, "local")))
      renameSync(join(lost.data, "local", name), join(server.data, "local", name));
  } finally {
    await lost.remove();
  }
  await follow(page, "Admin");
  await openTab(page, "Orphans");
  await press(page, "Scan");
  await expect(row(page, "site/index.html")).toBeVisible();
  await inspect(page, "orphans");
  await press(page, "Reap");
  await page.getByLabel("I know that it is gone").check();
  await confirm(page, "Reap", "site");
  await expectStatus(page, "Succeeded");
  expect(existsSync(join(server.data, "local/site"))).toBe(false);
});

test.describe(() => {
  test.use({ expectedErrors: /status of 401/ });

  test("a link works once; a token signs in until it is revoked", async ({ page, server }) => {
    await follow(page, "Tokens");
    for (const name of ["ada", "grace"]) {
      await press(page, "Create a token");
      await page.getByLabel("Name").fill(name);
      await press(page, "Create a token");
      await expect(page.getByRole("status")).toContainText(`The token of ${name}`);
    }
    const secret = await page.getByText(/^belay_/).innerText();
    await inspect(page, "tokens");
    await row(page, "ada").getByRole("button", { name: "Revoke" }).click();
    await confirm(page, "Revoke", "ada");
    await expect(page.getByRole("table", { name: "Tokens" })).not.toContainText("ada");

    const link = await server.cli("console");
    await press(page, "Sign out");
    await expect(page.getByRole("heading", { name: "Sign in to Belay" })).toBeVisible();
    await page.goto(link);
    await press(page, "Sign out");
    await expect(page.getByRole("heading", { name: "Sign in to Belay" })).toBeVisible();
    await page.goto(link);
    await expect(page.getByRole("alert")).toContainText("has been used");
    await inspect(page, "sign-in");

    await page.getByLabel("Token").fill(secret);
    await page.keyboard.press("Enter");
    await expect(page.getByText("grace (viewer)")).toBeVisible();
    await server.cli("token", "revoke", "grace", "--yes");
    await expect(page.getByRole("heading", { name: "Sign in to Belay" })).toBeVisible();
  });
});
