// A reviewer edits, moves and deletes notes.

import assert from "node:assert/strict";
import { scenario } from "./session.mjs";

async function retype(page, old, replacement) {
  const source = page.getByLabel("The note's source");
  await source.fill((await source.inputValue()).replace(old, replacement));
}

scenario("an edit is previewed, and saved as the reviewer's own commit", async (reviewer, workspace, page) => {
  const path = await workspace.note("Plan", "Ship on Friday.");
  await reviewer.open();
  await reviewer.press("j", "e");
  await retype(page, "Friday", "**Monday**");
  await reviewer.leaves(() => reviewer.click("Preview"));
  assert.deepEqual(await reviewer.texts(".prose strong"), ["Monday"]);
  assert.match(workspace.read(path), /Friday/);

  await reviewer.click("Save");
  await reviewer.notice("Saved");
  assert.match(workspace.git("show", `HEAD:${path}`), /Ship on \*\*Monday\*\*\.$/);
  assert.equal(workspace.git("log", "-1", "--format=%an"), "human:sam");
  assert.ok(await page.locator(".unsent").isHidden());
});

scenario("an edit never replaces a change that the reviewer hasn't seen", async (reviewer, workspace, page) => {
  const path = await workspace.note("Plan", "Ship on Friday.");
  await reviewer.open(`edit/${path}`);
  await retype(page, "Friday", "Monday");
  await workspace.rewrite(path, "Ship on Friday, after the audit.");
  // The draft comes back with the version that it was based on.
  await page.reload();
  await reviewer.click("Save");
  await reviewer.isRefused(/Someone has changed this note/);
  assert.match(workspace.read(path), /after the audit/);
  assert.match((await reviewer.texts(".diff del")).join(), /after the audit/);

  // Neither a preview nor coming back later makes a plain Save go through.
  await reviewer.leaves(() => reviewer.click("Preview"));
  await reviewer.open(`edit/${path}`);
  await reviewer.click("Save");
  await reviewer.isRefused(/Someone has changed this note/);

  await retype(page, "Monday", "Monday, after the audit");
  await reviewer.click("Save over their change");
  await reviewer.notice("Saved");
  assert.match(workspace.read(path), /Monday, after the audit/);
});

scenario("a note is moved with its links, and deleted after a warning", async (reviewer, workspace, page) => {
  const path = await workspace.note("Plan");
  const source = await workspace.note("Minutes", "See [the plan](plan.md).");
  await reviewer.open(path);
  await reviewer.click("Move");
  await page.getByLabel("Its path in the notebook").fill("minutes");
  await reviewer.leaves(() => reviewer.press("Enter"));
  await reviewer.sees("It isn't moved");
  await page.getByLabel("Its path in the notebook").fill("old/first plan");
  await reviewer.press("Enter");
  await reviewer.notice("rewrote 1 link");
  assert.match(workspace.read(source), /old\/first/);

  await reviewer.leaves(() => reviewer.click("Delete"));
  await reviewer.sees("This breaks 1 link");
  await reviewer.click("Delete");
  await reviewer.notice("Deleted");
  await reviewer.open("okf/issues/old/first%20plan.md");
  await reviewer.card("removed").waitFor();
  assert.equal(workspace.git("ls-files", "okf/issues/*.md"), source);
  assert.equal(workspace.git("log", "-2", "--format=%an"), "human:sam\nhuman:sam");
});

scenario("an edit survives Back, and Cancel asks before it discards one", async (reviewer, workspace, page) => {
  const path = await workspace.note("Plan", "One.");
  await reviewer.open(`edit/${path}`);
  for (const [old, next] of [
    ["One", "Two"],
    ["Two", "Three"],
  ]) {
    await retype(page, old, next);
    await reviewer.leaves(() => reviewer.click("Preview"));
  }
  await retype(page, "Three", "Four");
  for (const answer of ["dismiss", "accept"]) {
    await reviewer.leaves(() => page.evaluate(() => history.back()));
    assert.match(await page.getByLabel("The note's source").inputValue(), /Four/);
    page.once("dialog", (dialog) => dialog[answer]());
    await reviewer.click("Cancel");
  }
  await page.locator(".only").waitFor();
  assert.ok(await page.locator(".unsent").isHidden());
});
