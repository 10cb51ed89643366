import { expect } from "@playwright/test";
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { checkout, Server } from "../../sdk/ts/test/server.js";
import { confirm, expectStatus, follow, inspect, press, row, test, writeTemplate } from "./console";

test("roll back a held stack, mend another, and sweep what failed", async ({ page, server }) => {
  const failing = writeTemplate(server, {
    Resources: { Doomed: { Type: "OS::Heat::TestResource", Properties: { fail: true } } },
  });
  await expect(server.cli("stack", "up", "doomed", "-f", failing, "--on-failure", "hold", "--yes")).rejects.toMatchObject({
    code: 1,
  });
  await expect(server.cli("stack", "up", "mended", "-f", failing, "--yes")).rejects.toMatchObject({ code: 1 });
  await expect(page.getByRole("region", { name: "Broken" })).toContainText("Create failed");
  await inspect(page, "overview");
  await follow(page, "doomed");
  await press(page, "Roll back");
  await confirm(page, "Roll back", "doomed");
  await expectStatus(page, "Rollback complete");

  await follow(page, "Stacks");
  await follow(page, "mended");
  await follow(page, "Edit and retry");
  await inspect(page, "update-stack");
  await page.getByRole("textbox", { name: "Template" }).press("ControlOrMeta+a");
  await page.keyboard.insertText("Resources: {Doomed: {Type: OS::Heat::TestResource}}");
  await press(page, "Review the plan");
  await press(page, "Apply");
  await expectStatus(page, "Create complete");

  await follow(page, "Admin");
  await press(page, "Preview");
  await expect(row(page, "doomed")).toContainText("Will be removed");
  await inspect(page, "sweep");
  await press(page, "Sweep");
  await confirm(page, "Sweep", "sweep");
  await follow(page, "Follow its removal");
  await expectStatus(page, "Succeeded");
  await follow(page, "Stacks");
  await expect(page.getByRole("table").getByRole("link")).toHaveText(["mended"]);
  await inspect(page, "stacks");
});

test("find and reap the objects of a lost stack", async ({ page, server }) => {
  const program = join(checkout, ".cache/moto/bin/moto_server");
  test.skip(!existsSync(program) && process.env.CI !== "true", "It needs moto: run .ci/fetch-tools moto");
  const moto = spawn(program, ["--host", "127.0.0.1", "--port", "0"], { env: { AWS_EC2_METADATA_DISABLED: "true" } });
  const lost = await new Server().start();
  try {
    let log = "";
    moto.stderr.on("data", (text) => (log += text));
    const address = /http:\/\/127\.0\.0\.1:\d+/;
    await expect.poll(() => log).toMatch(address);
    const settings = [`endpoint=${address.exec(log)?.[0]}`, "region=us-east-1", "access-key-id=test", "secret-access-key=test"];
    for (const each of [server, lost])
      await each.cli("target", "add", "cloud", "--kind", "aws", ...settings.flatMap((text) => ["--set", text]));
    await lost.cli(
      "stack",
      "up",
      "mail",
      "--target",
      "cloud",
      "--yes",
      "-f",
      writeTemplate(lost, { Resources: { Inbox: { Type: "AWS::SQS::Queue" } } }),
    );

    await page.goto(`${server.url}/admin?tab=orphans`);
    await press(page, "Scan");
    await expect(row(page, "Inbox")).toContainText("AWS::SQS::Queue", { timeout: 90_000 });
    await inspect(page, "orphans");
    await press(page, "Reap");
    await page.getByLabel("I know that it is gone").check();
    await confirm(page, "Reap", "mail");
    await expectStatus(page, "Succeeded");
    await expect(row(page, "Inbox")).toContainText("Delete complete");
  } finally {
    moto.kill();
    await lost.remove();
  }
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
    await expect(page.getByRole("link", { name: "New stack" })).toBeHidden();
    await server.cli("token", "revoke", "grace", "--yes");
    await expect(page.getByRole("heading", { name: "Sign in to Belay" })).toBeVisible();
  });
});
