import AxeBuilder from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Server } from "../../sdk/ts/test/server.js";

/** Each test has a server of its own, and a browser that has followed its sign-in link. */
export const test = base.extend<{ server: Server; expectedErrors: RegExp | undefined }>({
  expectedErrors: [undefined, { option: true }],
  server: async ({ page, expectedErrors }, run) => {
    const errors: string[] = [];
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(error.message));
    const server = await new Server().start();
    try {
      await page.goto(await server.cli("console"));
      await expect(page.getByRole("heading", { name: "Overview" })).toBeVisible();
      await run(server);
      expect(errors.filter((text) => !expectedErrors?.test(text))).toEqual([]);
    } finally {
      await page.close();
      await server.remove();
    }
  },
});

export const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).last().click();
export const follow = (page: Page, name: string) => page.getByRole("link", { name, exact: true }).first().click();
export const openTab = (page: Page, name: string) => page.getByRole("tab", { name }).click();
export const row = (page: Page, text: string | RegExp) => page.getByRole("row").filter({ hasText: text }).first();
export const expectStatus = (page: Page, status: string | RegExp) => expect(page.locator("h1 + .status")).toHaveText(status);

/** Goes through with a destructive action, which must wait for the name. */
export async function confirm(page: Page, action: string, name: string) {
  const button = page.getByRole("dialog").getByRole("button", { name: action, exact: true });
  await expect(button).toBeDisabled();
  await page.getByLabel(`Type ${name} to confirm`).fill(name);
  await button.click();
}

export function writeTemplate(server: Server, template: string | object): string {
  const path = join(server.data, "template.yaml");
  writeFileSync(path, typeof template === "string" ? template : JSON.stringify(template));
  return path;
}

/** Checks a page with axe. With BELAY_SCREENSHOTS, also in the dark and on a phone, saving pictures in that folder. */
export async function inspect(page: Page, name: string) {
  const folder = process.env.BELAY_SCREENSHOTS;
  const desk = ["light", 1280] as const;
  await expect(page.getByLabel("Loading")).toHaveCount(0);
  for (const [colorScheme, width] of folder ? ([["dark", 1280], ["light", 390], desk] as const) : [desk]) {
    if (folder) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 800 });
      await page.waitForTimeout(400);
      await page.screenshot({ path: join(folder, `${name}-${colorScheme}-${width}.png`), fullPage: true });
    }
    const { violations } = await new AxeBuilder({ page })
      .setLegacyMode()
      .options({ resultTypes: ["violations"] })
      .analyze();
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect
      .soft(
        serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
        `${name}, ${colorScheme}, ${width}`,
      )
      .toEqual([]);
    expect
      .soft(await page.evaluate(() => document.documentElement.scrollWidth), `the width of ${name}`)
      .toBeLessThanOrEqual(width);
  }
}
