// Usage: review.mjs loop|empty|full SIGN_IN_LINK MCP_URL TOKEN

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

const [part, link, mcp, token] = process.argv.slice(2);
const { OPENSTATION_TEST_MODULES: modules, OPENSTATION_TEST_SCREENSHOTS: pictures } = process.env;
const require = createRequire(`${modules}/`);
const { origin } = new URL(link);

const browser = await require("playwright-core").chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"],
});
const page = await browser.newPage({ viewport: { width: 1280, height: 860 } });
page.setDefaultTimeout(120_000);
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
page.on("request", (request) => request.url().startsWith(origin) || faults.push(`fetched ${request.url()}`));

async function agent(name, args) {
  const response = await fetch(mcp, {
    method: "POST",
    headers: {
      authorization: `Bearer ${token}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } }),
  });
  const { result } = await response.json();
  assert.ok(!result.isError, JSON.stringify(result));
  return result.structuredContent;
}

const note = { notebook: "issues", id: "/retry-policy" };
const edit = async (body) =>
  agent("notebook_update", { ...note, body, base_etag: (await agent("notebook_read", note)).etag });
const policy = (times) =>
  `A failed job is retried **${times} times**, a minute apart.\n\nAfter that, whoever is on call is paged.`;
const press = async (...keys) => {
  for (const key of keys) await page.keyboard.press(key);
};
const notice = (text) => page.getByRole("status").filter({ hasText: text }).waitFor();

async function writeAndComment() {
  await agent("notebook_write", {
    notebook: "issues",
    type: "Decision",
    title: "Retry policy",
    description: "How often a failed job is tried again.",
    tags: ["jobs", "on-call"],
    body: policy("three"),
  });
  await page.goto(`${origin}/okf/issues/retry-policy.md`);
  await page.locator(".prose p").first().selectText();
  await press("c");
  await page.locator("textarea:focus").pressSequentially("Didn't we agree on five?");
  await press("Control+Enter");
  await notice("Comment added");

  const [thread] = (await agent("comments_list", note)).threads;
  assert.match(thread.quote, /is retried three times, a minute apart/);
  await agent("comment_reply", { thread_id: thread.thread_id, body: "You're right. I've changed it to five." });
  await edit(policy("five"));
}

async function loop() {
  await writeAndComment();
  await page.goto(origin);
  await page.getByText("I've changed it to five.").waitFor();
  await press("j", "r");
  await notice("Thread resolved");
  await page.locator(".item:focus", { hasText: "five times" }).waitFor();
  await press("v");
  await notice("Verified");
  await page.getByText("Nothing is waiting").waitFor();

  await edit(policy("fifty"));
  await page.goto(origin);
  assert.match(await page.locator(".diff del").innerText(), /five times/);
  assert.match(await page.locator(".diff ins").innerText(), /fifty times/);

  await page.getByRole("link", { name: "History" }).press("Enter");
  await page.waitForURL("**/history");
  await press("j", "o");
  await page.getByRole("button", { name: "Revert this commit" }).press("Enter");
  await notice("Reverted");
  await page.goto(origin);
  await page.getByText("Nothing is waiting").waitFor();
}

async function fill() {
  await writeAndComment();
  await page.reload();
  await press("v");
  await notice("Verified");
  await edit(
    `${policy("eight")}\n\n| Queue | Retries |\n|---|---|\n| Mail | 8 |\n| Billing | 2[^1] |\n\n[^1]: A charge mustn't be made twice.`,
  );
  await agent("notebook_create", {
    slug: "runbooks",
    name: "Runbooks",
    description: "Steps for whoever is on call, with one page for each alert.",
    scope: "Alerts, and what to do about each",
    rationale: "These steps are scattered through the issues.",
    types: [{ name: "Runbook", description: "What to do when one alert fires." }],
  });
  await page.goto(`${origin}/history`);
  const commit = await page.locator("a.title").first().getAttribute("href");
  await page.goto(`${origin}/notes?q=orders+margin`);
  const adopted = await page.locator("a.title").evaluateAll((links) => links[0]?.getAttribute("href"));
  const own = "/okf/issues/retry-policy.md";
  return { note: own, adopted: adopted ?? own, versions: `/history${own}`, commit };
}

async function audit(more) {
  const addresses = { inbox: "/", notes: "/notes", search: "/notes?q=retry+orders", missing: "/okf/gone.md", ...more };
  for (const name of ["notebooks", "history", "activity", "authority"]) addresses[name] = `/${name}`;
  for (const [name, address] of [...Object.entries(addresses), ["signed-out", "/"]]) {
    if (name === "signed-out") await page.context().clearCookies();
    await page.goto(origin + address);
    await page.evaluate(require("axe-core").source);
    for (const [colorScheme, width] of [
      ["light", 1280],
      ["dark", 390],
      ["dark", 1280],
      ["light", 390],
    ].slice(0, pictures ? 4 : 2)) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 860 });
      const view = `${part}-${name}-${colorScheme}-${width}`;
      if (pictures) await page.screenshot({ path: `${pictures}/${view}.png` });
      if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth))
        faults.push(`${view} scrolls sideways`);
      const { violations } = await page.evaluate(() => axe.run({ resultTypes: ["violations"] }));
      const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
      faults.push(...serious.map(({ id, nodes }) => `${view}: ${id}: ${nodes[0].html}`));
    }
  }
}

try {
  await page.goto(link);
  await { loop, empty: () => audit({}), full: async () => audit(await fill()) }[part]();
  assert.deepEqual(faults, []);
  console.log("done");
} finally {
  await browser.close();
}
