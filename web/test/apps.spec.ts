import { expect } from "@playwright/test";
import { strFromU8, unzipSync } from "fflate";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { confirm, expectStatus, follow, inspect, openTab, press, row, test } from "./console";

const app = `Description: Greets someone, and then waits for a file.
Parameters:
  Guest: {Type: String, Description: Whom to greet}
Resources:
  Workspace: {Type: Belay::HPC::Workspace}
  Greet:
    Type: Belay::HPC::Job
    Properties:
      Workspace: !Ref Workspace
      Environment: {GUEST: !Ref Guest}
      Script: echo "Hello, $GUEST" | tee greeting.txt; for i in $(seq 600); do [ -e go ] || sleep 0.2; done; echo Goodbye
  Linger:
    Type: Belay::HPC::Job
    DependsOn: Greet
    Properties:
      Workspace: !Ref Workspace
      Script: sleep 120
      Bootstrap: "true"
      Revert: echo "the licence server is down" >&2; exit 1
`;

test("add a cluster and an app, run it, read its log, and remove it though it is broken", async ({ page, server }) => {
  await follow(page, "Targets");
  await press(page, "Add a target");
  await page.getByLabel("Name").fill("here");
  await page.getByLabel("Kind").selectOption("shell");
  await page.getByLabel("base-dir").fill(join(server.data, "work"));
  await page.getByLabel("Other settings").fill("poll-interval=250ms");
  await press(page, "Add a target");
  await press(page, "Edit");
  await page.getByLabel("poll-interval").fill("200ms");
  await press(page, "Edit");
  await expect(page.getByRole("definition").filter({ hasText: "200ms" })).toBeVisible();
  await page.getByRole("region", { name: "here" }).getByRole("button", { name: "Check the connection" }).click();
  await expect(page.getByText("It works.")).toBeVisible();
  await inspect(page, "targets");

  await follow(page, "Apps");
  await follow(page, "Add an app");
  await page.getByRole("textbox", { name: "Template" }).fill(app);
  await page.getByLabel("Name").fill("greeter");
  await inspect(page, "new-app");
  await press(page, "Add");
  await expect(page.getByRole("heading", { name: "Deploy it" })).toBeVisible();
  await follow(page, "Apps");
  await inspect(page, "apps");
  await page.getByRole("link", { name: /greeter/ }).click();
  const guest = "<img src=x onerror=alert(1)>";
  await page.getByLabel("Name").fill("hello");
  await page.getByLabel("Guest").fill(guest);
  await expect(page.getByRole("button", { name: "Review the plan" })).toBeDisabled();
  await page.getByLabel("Cluster").selectOption("here");
  await inspect(page, "app");
  await press(page, "Review the plan");
  await press(page, "Apply");
  await expectStatus(page, "Create complete");

  await press(page, "Run");
  await press(page, "Run");
  const greet = page.getByRole("button", { name: /^Greet.*Running/ });
  await expect(greet).toBeVisible();
  await inspect(page, "deployment");
  await greet.click();
  await expect(page.getByRole("log")).toHaveText(`Hello, ${guest}`);
  writeFileSync(join(await page.locator("dt:text-is('Workspace') + dd").innerText(), "go"), "");
  await expect(page.getByRole("log")).toHaveText(`Hello, ${guest} Goodbye`);
  await expectStatus(page, "Succeeded");
  await inspect(page, "job");

  await follow(page, "Jobs");
  await inspect(page, "jobs");
  await follow(page, "hello/Linger");
  await press(page, "Cancel job");
  await confirm(page, "Cancel job", "Linger");
  await expectStatus(page, "Cancelled");
  await follow(page, "Deployments");
  await inspect(page, "deployments");
  await follow(page, "hello");
  await press(page, "Resume");
  await press(page, "Resume");
  await expect(page.getByRole("button", { name: /^Linger.*Running/ })).toBeVisible();
  await press(page, "Cancel operation");
  await press(page, "Cancel operation");
  await expect(page.getByRole("button", { name: /^Linger.*Cancelled/ })).toBeVisible();
  await expect(page.getByRole("button", { name: "Run", exact: true })).toBeEnabled();
  await follow(page, "Update");
  await page.getByLabel("Guest").fill("Ada");
  await inspect(page, "update-deployment");
  await press(page, "Review the plan");
  await press(page, "Apply");
  await expectStatus(page, "Update complete");
  await openTab(page, "Results");
  await press(page, "Download");
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  expect(strFromU8(unzipSync(readFileSync(await download.path()))["greeting.txt"])).toBe(`Hello, ${guest}\n`);

  await press(page, "Undeploy");
  await page.getByLabel("Also delete the results").check();
  await confirm(page, "Undeploy", "hello");
  await expectStatus(page, "Failed");
  await follow(page, "Go to hello");
  await expect(page.getByRole("alert")).toContainText("the licence server is down");
  await inspect(page, "broken-deployment");
  // Left unticked, the box keeps the results, and puts off the revert that fails.
  await press(page, "Force undeploy");
  await confirm(page, "Force undeploy", "hello");
  await expectStatus(page, "Succeeded");
  expect(await server.cli("deployment", "list", "-o", "json")).not.toContain("hello");

  await follow(page, "Overview");
  await follow(page, "Review the leftovers");
  await expect(row(page, "hello/Linger")).toContainText("put off");
  await inspect(page, "leftovers");
  await row(page, "hello/Workspace").getByRole("button", { name: "Download" }).click();
  const [kept] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  expect(Object.keys(unzipSync(readFileSync(await kept.path())))).toContain("greeting.txt");
  await expect(page.getByRole("dialog")).toBeHidden();
  await row(page, "hello/Linger").getByRole("button", { name: "Dismiss" }).click();
  await confirm(page, "Dismiss", "Linger");
  await expect(row(page, "hello/Linger")).toBeHidden();
});
