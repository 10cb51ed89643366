import { expect } from "@playwright/test";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { confirm, follow, inspect, press, row, test, writeTemplate } from "./console";

test("a rollback's warning of lost data stands beside the failure", async ({ page, server }) => {
  const file = writeTemplate(
    server,
    `Parameters: {Version: {Type: String}}
Resources:
  Db: {Type: Belay::Local::Command, Properties: {Create: "true", Triggers: [!Ref Version]}}
  Check: {Type: Belay::Local::Command, DependsOn: Db, Properties: {Create: !Sub "[ \${Version} = 1 ]", Triggers: [!Ref Version]}}`,
  );
  await server.cli("stack", "up", "shop", "-f", file, "-p", "Version=1", "--yes");
  await expect(server.cli("stack", "up", "shop", "-p", "Version=2", "--delete-first", "Db", "--yes")).rejects.toThrow();

  await page.goto(`${server.url}/stacks/shop`);
  await expect(page.getByRole("alert")).toContainText("Root cause: Check");
  await expect(row(page, "Its data was not restored")).toContainText("Db");
  await inspect(page, "warnings");
  await follow(page, "See the timeline");
  await expect(page.getByRole("status").filter({ hasText: "Its data was not restored" })).toBeVisible();
});

test("what a restore holds is shown, and can be resumed", async ({ page, server }) => {
  await server.cli("stack", "up", "trial", "-f", writeTemplate(server, "Resources: {}"), "--ttl", "1h", "--yes");
  const backup = join(server.data, "backup.zip");
  await server.cli("admin", "backup", backup);
  await page.goto("about:blank");
  await server.kill();
  for (const file of readdirSync(server.data).filter((name) => name.startsWith("belay.db"))) rmSync(join(server.data, file));
  await server.cli("restore", backup);
  await server.start();

  await page.goto(`${server.url}/stacks/trial`);
  const notice = page.getByText("This record was restored from a backup");
  await expect(notice).toContainText("its destroy, due at");
  await inspect(page, "held");
  await press(page, "Resume");
  await confirm(page, "Resume", "trial");
  await expect(notice).toBeHidden();
  expect(await server.cli("stack", "show", "trial")).not.toContain("Expires");
});

test.describe(() => {
  // The refusal is a 400. The page may also ask for the stack by name just after it has gone.
  test.use({ expectedErrors: /400|404/ });

  test("a refusal offers its way out as a button", async ({ page, server }) => {
    await server.cli("stack", "up", "vault", "-f", writeTemplate(server, "Resources: {}"), "--yes");
    await server.cli("stack", "protect", "vault");

    await page.goto(`${server.url}/stacks/vault`);
    await press(page, "Destroy");
    await confirm(page, "Destroy", "vault");
    const refusal = page.getByRole("alert");
    await expect(refusal).toContainText("the stack vault is protected");
    await expect(refusal).not.toContainText("belay stack");

    await refusal.getByRole("button", { name: "Unprotect vault" }).click();
    const question = page.getByRole("dialog", { name: "Unprotect vault" });
    await question.getByRole("button", { name: "Unprotect vault" }).click();
    await expect(question).toBeHidden();
    await page.getByRole("dialog").getByRole("button", { name: "Destroy", exact: true }).click();
    await expect(page).toHaveURL(/operations/);
  });
});
