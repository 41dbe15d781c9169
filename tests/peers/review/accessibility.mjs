// axe-core finds nothing on any page, in either theme, at either width.

import assert from "node:assert/strict";
import { isChromium, require, scenario } from "./session.mjs";

const pictures = isChromium && process.env.OPENSTATION_TEST_SCREENSHOTS;
const SECTIONS = ["notes", "notebooks", "history", "activity", "authority"];

async function audit({ page, faults }, name) {
  await page.evaluate(require("axe-core").source);
  for (const theme of ["light", "dark"]) {
    // Playwright can't set Firefox's preferred theme, so there the page is told which to use.
    if (isChromium) await page.emulateMedia({ colorScheme: theme });
    else await page.evaluate((theme) => document.documentElement.style.setProperty("color-scheme", theme), theme);
    const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(Number(background.match(/\d+/)) < 128, theme === "dark");
    for (const width of [390, 1280]) {
      await page.setViewportSize({ width, height: 860 });
      const view = `${name}-${theme}-${width}`;
      if (pictures) await page.screenshot({ path: `${pictures}/${view}.png`, fullPage: true });
      if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth))
        faults.push(`${view} scrolls sideways`);
      const { violations } = await page.evaluate(() => axe.run({ resultTypes: ["violations"] }));
      faults.push(...violations.map(({ id, nodes }) => `${view}: ${id}: ${nodes[0].html}`));
    }
  }
}

const policy = (times) =>
  `A failed job is retried **${times} times**, a minute apart. After that, whoever is on call is paged.

| Queue | Retries |
|---|--:|
| Billing | 2[^1] |

## Before you change it

> [!warning] Tell the on-call engineer
> Their [runbook](https://example.com/runbook) quotes these numbers.

- [x] Mail
- [ ] Billing

[^1]: A charge mustn't be made twice.`;

scenario("pages with something of each kind", async (reviewer, workspace, page) => {
  const about = { type: "Decision", description: "How often a failed job is tried again.", tags: ["jobs", "on-call"] };
  const path = await workspace.note("Retry policy", policy("three"), about);
  workspace.cli("verify", "issues", "/retry-policy");
  workspace.cli("comment", "add", "issues", "/retry-policy", "Didn't we agree on five?", "--quote", "three times");
  await workspace.rewrite(path, policy("five"));
  await workspace.actor("comment_reply", { thread_id: 1, body: "You're right. I've changed it to **five**." });
  await workspace.actor("comment_state", { thread_id: 1, state: "resolved" });
  const commit = `commit/${workspace.git("rev-parse", "HEAD")}`;
  workspace.call("Write", { file_path: "okf/issues/index.md", content: "- [Retry policy](retry-policy.md)\n" });
  await workspace.propose("runbooks");
  await workspace.note("Disk full", "Delete old logs.", { notebook: "runbooks", type: "Runbook" });

  const addresses = { inbox: "", search: "notes?q=retry+orders", note: path, versions: `history/${path}`, commit };
  for (const name of SECTIONS) addresses[name] = name;
  for (const name of ["move", "delete", "edit"]) addresses[name] = `${name}/${path}`;
  for (const [name, address] of Object.entries(addresses)) {
    await reviewer.open(address);
    await audit(reviewer, name);
  }
  const source = page.getByLabel("The note's source");
  await source.fill((await source.inputValue()).replace("a minute", "an hour"));
  await reviewer.leaves(() => reviewer.click("Preview"));
  await audit(reviewer, "preview");
  await reviewer.open(path);
  await reviewer.leaves(() => reviewer.click("Verify"));
  await reviewer.press("c");
  await audit(reviewer, "notice");
});

scenario("empty pages and errors", async (reviewer, workspace, page) => {
  for (const name of ["issues", "policies"]) workspace.cli("notebook", "archive", name);
  const addresses = { inbox: "", notes: "notes?q=xyzzy", activity: "activity?agent=x", missing: "okf/gone.md" };
  for (const [name, address] of Object.entries(addresses)) {
    await reviewer.open(address);
    await audit(reviewer, `empty-${name}`);
  }
  await page.context().clearCookies();
  await reviewer.open();
  await audit(reviewer, "signed-out");
});
