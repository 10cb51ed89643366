import { expect } from "@playwright/test";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { checkout } from "../../sdk/ts/test/server.js";
import { confirm, expectStatus, follow, inspect, openTab, press, row, test, writeTemplate } from "./console";

test("deploy a stack, watch an update fail and roll back, mend drift, destroy", async ({ page, server }) => {
  const index = join(server.data, "local/site/index.html");
  await follow(page, "New stack");
  const editor = page.getByRole("textbox", { name: "Template" });
  await editor.fill("Resources:\n  Page:\n    Type: Belay::Local::File\n    Properties: { Path: !Ref Nowhere }");
  await expect(page.locator(".cm-lintRange-error")).toContainText("Nowhere");
  await expect(page.getByRole("button", { name: "Review the plan" })).toBeDisabled();
  await inspect(page, "new-stack");

  // Slow enough to be seen on its way there and back.
  const site = readFileSync(join(checkout, "examples/site/site.yaml"), "utf8");
  await editor.press("ControlOrMeta+a");
  await page.keyboard.insertText(site.replace("{ create: 1 }", "{ create: 2, delete: 2 }"));
  await page.getByLabel("Name").fill("site");
  await expect(page.getByLabel("Release")).toHaveValue("1");
  await press(page, "Review the plan");
  await press(page, "Apply");
  await expectStatus(page, "Create complete");
  expect(readFileSync(index, "utf8")).toContain("Release 1");

  await follow(page, "Update");
  await page.getByLabel("Release").fill("2");
  await page.getByLabel("SmokeTestFails").selectOption("true");
  await press(page, "Review the plan");
  await expect(row(page, /^ReplaceStyles/)).toContainText("forces replacement");
  await inspect(page, "plan");
  await confirm(page, "Apply", "site");
  await expect(page.getByRole("button", { name: /SmokeTest.*Create in progress/ })).toBeVisible();
  await expectStatus(page, /Update rollback .*in progress/);
  await expectStatus(page, "Update rollback complete");
  await expect(page.getByRole("heading", { name: "Root cause: SmokeTest" })).toBeVisible();
  await expect(page.locator("mark")).toContainText("SmokeTest:");
  expect(readFileSync(index, "utf8")).toContain("Release 1");
  await inspect(page, "failure");

  await follow(page, "See the timeline");
  await expect(page.getByText(/Rollback began after/)).toBeVisible();
  await expect(page.getByRole("table", { name: "Timeline" }).locator("b")).toContainText(["Styles", "Page", "SmokeTest"]);
  await inspect(page, "timeline");
  await follow(page, "Go to site");
  await openTab(page, "Revisions");
  await expect(page.locator(".cm-changedLine").first()).toHaveText("parameter Release: 2");
  await inspect(page, "revisions");
  await openTab(page, "Resources");
  await follow(page, "Page");
  await expect(page.getByRole("dialog")).toContainText("<h1>Release 1</h1>");
  await inspect(page, "resource");
  await page.keyboard.press("Escape");
  for (const [tab, text] of Object.entries({
    Events: "Create failed",
    Outputs: "site/index.html",
    Template: "A small web site",
  })) {
    await openTab(page, tab);
    await expect(page.getByRole("tabpanel", { name: tab })).toContainText(text);
    await inspect(page, tab.toLowerCase());
  }

  rmSync(index);
  await openTab(page, "Drift");
  await press(page, "Check for drift");
  await expect(row(page, "Page")).toContainText("Missing");
  await inspect(page, "drift");
  await follow(page, "Plan a repair");
  await press(page, "Review the plan");
  await confirm(page, "Apply", "site");
  await expectStatus(page, "Update complete");
  expect(readFileSync(index, "utf8")).toContain("Release 1");

  await press(page, "Destroy");
  await confirm(page, "Destroy", "site");
  await expectStatus(page, "Succeeded");
  expect(existsSync(index)).toBe(false);
});

test("upload a folder and open its cells; chart an alarm and its group", async ({ page, server }) => {
  await follow(page, "New stack");
  await page.getByLabel("Folder").setInputFiles(join(checkout, "examples/cells"));
  await expect(page.getByLabel("Root template")).toHaveValue("fleet.yaml");
  await page.getByLabel("Name").fill("fleet");
  await press(page, "Review the plan");
  await press(page, "Apply");
  await expectStatus(page, "Create complete");
  await page.getByRole("button", { name: /^Fleet/ }).click();
  await page.getByRole("button", { name: /^oslo/ }).press("Enter");
  await page.reload();
  await expect(page.getByRole("button", { name: /^Settings.*Create complete/ })).toBeVisible();
  await expect(page.locator(".react-flow__edge")).toHaveCount(2);
  await inspect(page, "cell");

  const farm = `
    heat_template_version: wallaby
    resources:
      workers:
        type: OS::Heat::AutoScalingGroup
        properties: {min_size: 1, max_size: 3, resource: {type: OS::Heat::TestResource}}
      grow:
        type: OS::Heat::ScalingPolicy
        properties: {auto_scaling_group_id: {get_resource: workers}, adjustment_type: change_in_capacity, scaling_adjustment: 2}
      busy:
        type: Belay::Alarm
        properties: {MetricName: Load, Statistic: Average, Period: 1, EvaluationPeriods: 1, Threshold: 0.8,
          ComparisonOperator: GreaterThanThreshold, AlarmActions: [get_resource: grow]}`;
  await server.cli("stack", "up", "farm", "-f", writeTemplate(server, farm), "--yes");
  await page.goto(`${server.url}/stacks/farm?tab=scaling`);
  await server.cli("alarm", "push", "farm", "Load", "0.3");
  await expect(page.getByRole("figure", { name: "Latest value: 0.3" })).toBeVisible();
  await expect(page.getByRole("heading", { name: "Group workers: 1 member" })).toBeVisible();
  await server.cli("alarm", "push", "farm", "Load", "0.95");
  await expect(page.getByRole("figure", { name: "Latest value: 0.95" })).toBeVisible();
  await expect(page.getByRole("heading", { name: "Group workers: 3 members" })).toBeVisible();
  await inspect(page, "scaling");
});

test("a stack of 10,000 resources stays usable", async ({ page, server }) => {
  const resources = Array.from({ length: 10_000 }, (_, n) => [
    `R${n}`,
    { Type: "OS::Heat::None", DependsOn: n < 100 ? [] : [`R${n % 100}`] },
  ]);
  await server.cli("stack", "up", "large", "-f", writeTemplate(server, { Resources: Object.fromEntries(resources) }), "--yes");
  await page.goto(`${server.url}/stacks/large`);
  const shownAfter = async (selector: string) =>
    Math.round(
      await (await page.waitForFunction((css) => document.querySelector(css) && performance.now(), selector)).jsonValue(),
    );
  const [heading, graph] = [await shownAfter("h1"), await shownAfter(".node")];
  console.log(`The page came after ${heading} ms, and its graph after ${graph} ms.`);
  expect.soft(heading).toBeLessThan(2000);
  await page.getByRole("button", { name: /^10,000 resources/ }).click();
  await expect(row(page, "R0")).toBeVisible();
  expect(await page.getByRole("row").count()).toBeLessThan(100);
  await inspect(page, "resources");
  await page.getByLabel("Filter").fill("R9999");
  await expect(row(page, "R9999")).toContainText("Create complete");
});

test.describe(() => {
  test.use({ expectedErrors: /^Failed to load resource: net::ERR_/ });

  test("an operation is followed through a crash of the server", async ({ page, server }) => {
    const slow = { Resources: { Slow: { Type: "OS::Heat::TestResource", Properties: { action_wait_secs: { create: 6 } } } } };
    await server.cli("stack", "up", "slow", "-f", writeTemplate(server, slow), "--yes", "--no-wait");
    await page.reload();
    await follow(page, "Create slow");
    await expect(row(page, "Slow")).toContainText("Create in progress");
    await server.kill();
    await expect(page.getByText("Reconnecting…")).toBeVisible();
    await server.start();
    await expectStatus(page, "Succeeded");
    await expect(row(page, "Slow")).toContainText("Create complete");
  });
});
