// Nothing typed is lost, and what is selected is quoted.

import assert from "node:assert/strict";
import { isChromium, scenario } from "./session.mjs";

const DRAFT = "Half a thought";

async function startComment(reviewer, title) {
  await reviewer.click("Comment", reviewer.card(title));
  await reviewer.card(title).getByLabel("Your comment").fill(DRAFT);
}

scenario("a comment in progress survives Verify, on another note or its own", async (reviewer, workspace, page) => {
  await workspace.note("First");
  await workspace.note("Second");
  await reviewer.open();
  await startComment(reviewer, "First");
  await reviewer.leaves(() => reviewer.click("Verify", reviewer.card("Second")));
  assert.equal(await page.getByLabel("Your comment").inputValue(), DRAFT);

  await reviewer.leaves(() => reviewer.click("Verify"));
  await reviewer.leaves(() => reviewer.click("Comment on First"));
  await reviewer.click("Add comment");
  await reviewer.notice("Comment added");
  assert.match(JSON.stringify(await workspace.threads()), /Half a thought/);
  assert.equal(await page.getByLabel("Your comment").inputValue(), "");
});

scenario("a comment in progress survives a refusal and a restart", async (reviewer, workspace, page) => {
  const path = await workspace.note("Plan");
  await reviewer.open();
  await startComment(reviewer, "Plan");
  await workspace.rewrite(path, "New text.");
  await reviewer.click("Add comment");
  await reviewer.isRefused(/since it was shown/);
  await reviewer.leaves(() => reviewer.click("Go back"));
  assert.equal(await page.getByLabel("Your comment").inputValue(), DRAFT);

  await reviewer.server.stop();
  const { address } = await workspace.start(["review", "--listen", new URL(reviewer.home).host], "sign in");
  await reviewer.leaves(() => reviewer.click("Add comment"));
  assert.equal(await page.getByLabel("What you wrote").inputValue(), DRAFT);
  await page.goto(address);
  await reviewer.click("Add comment");
  await reviewer.notice("Comment added");
  assert.match(JSON.stringify(await workspace.threads()), /Half a thought/);
});

/** Playwright's clicks never count as a triple one in Firefox, so there the selection is made as a triple click makes it:
 * from the start of the paragraph into whatever follows. */
function tripleClick(paragraph) {
  if (isChromium) return paragraph.click({ clickCount: 3 });
  return paragraph.evaluate((it) => getSelection().setBaseAndExtent(it.firstChild, 0, it.parentElement.nextSibling, 0));
}

scenario("whatever is selected becomes the quote", async (reviewer, workspace, page) => {
  await workspace.note("Other plan");
  const body = (limit) =>
    `We allow ${limit} calls.\n\nSee [[other-plan|the other plan]] and [[other-plan]] first.\n\nThe last words.`;
  const path = await workspace.note("Plan", body(600), { description: "What we will do." });
  workspace.cli("verify", "issues", "/plan");
  await workspace.rewrite(path, body(800));
  for (const [select, quote] of [
    [() => tripleClick(page.locator(".only .prose p").last()), "The last words."],
    [() => page.locator(".diff .changed").selectText(), "We allow 800 calls."],
    [() => page.locator(".diff del").selectText(), "600"],
    [() => page.locator(".lead").selectText(), "What we will do."],
    [() => page.locator(".prose p", { hasText: "See" }).selectText(), "See the other plan and other-plan first."],
  ]) {
    await reviewer.open(path);
    await select();
    await page.waitForFunction((quote) => document.querySelector("[name=quote]").value === quote, quote);
    await reviewer.comment("Why?");
    assert.equal((await reviewer.texts(".item > blockquote"))[0], quote);
  }
});

scenario("a name in backticks is no mention", async (reviewer, workspace) => {
  await reviewer.open(await workspace.note("Plan"));
  await reviewer.comment("Pin `@types/node`, and use `@cached`.");
  assert.deepEqual(await reviewer.texts(".comment code"), ["@types/node", "@cached"]);
  assert.equal((await workspace.threads()).length, 1);
});

scenario("after a comment, j goes on from that note", async (reviewer, workspace, page) => {
  for (const title of "ABCD") await workspace.note(title);
  await reviewer.open();
  await reviewer.press("j", "j", "j");
  await reviewer.comment("Why?");
  await reviewer.press("j");
  assert.equal(await page.locator(".item:focus h3").innerText(), "A");
});

scenario("on a note's page, j, r and Escape do what the docs say", async (reviewer, workspace, page) => {
  const path = await workspace.note("Plan");
  for (const text of ["Older", "Newer"]) workspace.cli("comment", "add", "issues", "/plan", text);
  await reviewer.open(path);
  await reviewer.press("c", "Escape", "j", "j", "c", "Escape");
  await page.locator(".item:focus", { hasText: "Older" }).waitFor();
  await reviewer.press("r");
  await reviewer.notice("Thread resolved");
  // The resolved thread still has the focus, so this is not for the other one.
  await reviewer.press("r", "k");
  await page.locator(".item:focus", { hasText: "Newer" }).waitFor();
  assert.match(JSON.stringify(await workspace.threads()), /^(?!.*Older).*Newer/);

  await reviewer.open(path);
  await reviewer.press("r");
  await reviewer.notice("Thread resolved");
  assert.deepEqual(await workspace.threads(), []);
});

scenario("two tabs show one draft, so neither overwrites the other's", async (reviewer, workspace, page) => {
  await reviewer.open(await workspace.note("Plan"));
  const other = await page.context().newPage();
  await other.goto(page.url());
  await page.bringToFront();
  await startComment(reviewer, "Plan");
  await other.bringToFront();
  await other.waitForFunction((text) => document.querySelector("textarea").value === text, DRAFT);
});
