// Gives each test its own workspace, `review` process and browser context, in which the reviewer has signed in.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { after, test } from "node:test";
import { setup, Workspace } from "./workspace.mjs";

export const require = createRequire(`${process.env.OPENSTATION_TEST_MODULES}/`);
export const isChromium = setup.browser === "chromium";

const { chromium, firefox } = require("playwright-core");
const executablePath = execFileSync("sh", ["-c", `command -v ${setup.browser}`], { encoding: "utf8" }).trim();
const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"];
const browser = await (isChromium
  ? chromium.launch({ executablePath, args: quiet })
  : firefox.launch({ executablePath, channel: "moz-firefox" }));
after(() => browser.close());

class Reviewer {
  faults = [];

  constructor(page, workspace) {
    Object.assign(this, { page, workspace });
    page.setDefaultTimeout(Number(process.env.OPENSTATION_TEST_PATIENCE_MS ?? 120_000));
    page.on("pageerror", (error) => this.faults.push(error.message));
    page.on("console", (line) => /Content.Security.Policy/.test(line.text()) && this.faults.push(line.text()));
    page.on("request", (request) => {
      if (!/^http:\/\/(127\.0\.0\.1|localhost):/.test(request.url())) this.faults.push(`fetched ${request.url()}`);
    });
  }

  async start(listen = "127.0.0.1:0") {
    this.server = await this.workspace.start(["review", "--listen", listen], "sign in");
    await this.page.goto(this.server.address);
    this.home = this.page.url();
  }

  open = (address = "") => this.page.goto(this.home + address);
  card = (text) => this.page.locator(".item", { hasText: text });
  sees = (text) => this.page.getByText(text).first().waitFor();
  texts = (selector) => this.page.locator(selector).allInnerTexts();

  /** A page takes no action just after another. */
  ready = () =>
    this.page.waitForFunction(() => document.readyState === "complete" && !document.body.getAnimations().length);

  async notice(text) {
    await this.page.getByRole("status").filter({ hasText: text }).waitFor();
    await this.ready();
  }

  async isRefused(text) {
    await this.page.locator(".cause", { hasText: text }).waitFor();
    await this.ready();
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  click = (name, within = this.page) =>
    within.locator("button, a, summary").filter({ hasText: name, visible: true }).first().click();

  /** Does something that leads to another page, and waits for that page. */
  async leaves(action) {
    await this.page.evaluate(() => Object.assign(window, { isLeft: true }));
    await action();
    await this.page.waitForFunction(() => !window.isLeft);
    await this.ready();
  }

  choose = (name, value) => this.leaves(() => this.page.locator(`select[name=${name}]`).selectOption(value));

  /** Clicks twice on one spot, as a hand does, whatever is there by then. */
  async doubleClick(target, gap) {
    await target.scrollIntoViewIfNeeded();
    const { x, y, height } = await target.boundingBox();
    await this.page.mouse.click(x + 10, y + height / 2);
    await new Promise((resolve) => setTimeout(resolve, gap));
    // Firefox reports a click that falls between two pages as an error.
    const unlessBetweenPages = (error) => assert.match(error.message, /input\.performActions/);
    await this.page.mouse.down({ clickCount: 2 }).catch(unlessBetweenPages);
    await this.page.mouse.up({ clickCount: 2 }).catch(unlessBetweenPages);
  }

  async comment(text) {
    await this.press("c");
    await this.page.locator("textarea:focus").fill(text);
    await this.press("Control+Enter");
    await this.notice("Comment added");
  }
}

/** `body` is given the reviewer, the workspace and the reviewer's page. */
export function scenario(name, body) {
  test(name, async () => {
    const context = await browser.newContext({ viewport: { width: 1280, height: 860 } });
    const reviewer = new Reviewer(await context.newPage(), new Workspace());
    try {
      await reviewer.start();
      await body(reviewer, reviewer.workspace, reviewer.page);
      assert.deepEqual(reviewer.faults, []);
    } catch (error) {
      console.log(`"${name}" failed at ${reviewer.page.url()}, on:\n${await reviewer.texts("main")}`);
      throw error;
    } finally {
      await context.close();
      await reviewer.workspace.stop();
    }
  });
}
