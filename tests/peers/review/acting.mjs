// An action applies to what was on the screen, once.

import assert from "node:assert/strict";
import { scenario } from "./session.mjs";

const button = (page, name) => page.getByRole("button", { name }).first();

scenario("a double click on Verify verifies one note, at any speed", async (reviewer, workspace, page) => {
  const paths = [];
  for (const title of ["A", "B", "C", "D", "E", "F"]) paths.unshift(await workspace.note(title));
  for (const [done, gap] of [0, 60, 250, 380, 480].entries()) {
    await reviewer.open();
    await reviewer.doubleClick(button(page, "Verify"), gap);
    await reviewer.notice(`Verified ${paths[done]}`);
    assert.deepEqual(paths.filter(workspace.isVerified), paths.slice(0, done + 1), `${gap} ms apart`);
  }
});

scenario("v shows a note that is out of view, and doesn't verify it", async (reviewer, workspace, page) => {
  const paths = [];
  for (const title of "ABCDEFGH") paths.unshift(await workspace.note(title));
  await reviewer.open();
  await reviewer.press("j");
  await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
  await reviewer.press("v");
  await page.waitForFunction(() => document.activeElement.getBoundingClientRect().top >= 0);
  await reviewer.press("j", "v");
  await reviewer.notice("Verified");
  assert.deepEqual(paths.filter(workspace.isVerified), [paths[1]]);
});

scenario("a double click on any other button acts once, and says so", async (reviewer, workspace, page) => {
  const path = await workspace.note("Plan");
  for (const gap of [0, 120]) {
    await workspace.rewrite(path, `Changed ${gap}.`);
    for (const [address, name, done] of [
      [`commit/${workspace.git("rev-parse", "HEAD")}`, "Revert", "Reverted"],
      ["notebooks", "Archive issues", "Archived"],
      ["notebooks", "Restore issues", "Restored"],
    ]) {
      const before = workspace.subjects().length;
      await reviewer.open(address);
      await reviewer.doubleClick(button(page, name), gap);
      await reviewer.notice(done);
      assert.equal(workspace.subjects().length, before + 1, name);
    }
    await reviewer.open(path);
    await reviewer.press("c");
    await page.locator("textarea:focus").fill("Why?");
    await reviewer.doubleClick(button(page, "Add comment"), gap);
    await reviewer.notice("Comment added");
  }
  assert.equal((await workspace.threads()).length, 2);
});

scenario("Approve refuses a proposal that was changed, replaced or rejected", async (reviewer, workspace) => {
  const settings = "okf/runbooks/.notebook.yaml";
  await workspace.propose("runbooks");
  for (const [address, change] of [
    ["", () => workspace.write(settings, workspace.read(settings).replace("Alerts,", "Salaries,"))],
    ["notebooks", () => workspace.note("Slipped in", "Text.", { notebook: "runbooks", type: "Runbook" })],
    [
      "",
      () => {
        workspace.git("rm", "-rqf", "okf/runbooks");
        workspace.git("commit", "-qm", "Withdraw it");
        return workspace.propose("runbooks", "Something else altogether, under the same name as before.");
      },
    ],
    ["notebooks", () => workspace.cli("notebook", "reject", "runbooks", "--reason", "No")],
  ]) {
    await reviewer.open(address);
    await change();
    await reviewer.click("Approve");
    await reviewer.isRefused(/since it was shown/);
    assert.doesNotMatch(workspace.read(settings), /status: active/);
  }
  await reviewer.open("notebooks");
  await reviewer.click("Approve after all");
  await reviewer.notice("Approved runbooks");
});

scenario("Deprecate and Resolve refuse after a later edit or reply", async (reviewer, workspace) => {
  const path = await workspace.note("Plan");
  workspace.cli("comment", "add", "issues", "/plan", "Why?");
  await reviewer.open();
  await workspace.rewrite(path, "Better text.");
  await reviewer.click("Deprecate");
  await reviewer.isRefused(/since it was shown/);
  assert.doesNotMatch(workspace.read(path), /deprecated/);

  await reviewer.open();
  await workspace.actor("comment_reply", { thread_id: 1, body: "Wait, there is more." });
  await reviewer.click("Resolve");
  await reviewer.isRefused(/since it was shown/);
  assert.equal((await workspace.threads())[0].state, "open");
});

scenario("a mistaken Verify is undone from its notice", async (reviewer, workspace) => {
  const path = await workspace.note("Plan");
  const before = workspace.read(path);
  for (const undo of [() => reviewer.click("Undo"), () => reviewer.press("u")]) {
    await reviewer.open();
    await reviewer.click("Verify");
    await reviewer.notice("Verified");
    await undo();
    await reviewer.notice("Undone");
    assert.equal(workspace.read(path), before);
    await reviewer.card("Unverified").waitFor();
  }
});

scenario("a note is verified, changed and reverted by keyboard alone", async (reviewer, workspace, page) => {
  const path = await workspace.note("Retries", "Five times.");
  await reviewer.open();
  await reviewer.press("j", "v");
  await reviewer.sees("Nothing is waiting");
  await workspace.rewrite(path, "Fifty times.");
  await reviewer.leaves(() => page.getByRole("link", { name: "History" }).press("Enter"));
  await reviewer.press("j", "o");
  await button(page, "Revert this commit").press("Enter");
  await reviewer.notice("Reverted");
  await reviewer.open();
  await reviewer.sees("Nothing is waiting");
  assert.match(workspace.read(path), /Five times/);
});

scenario("a verification that was undone doesn't vouch for a later version", async (reviewer, workspace) => {
  const path = await workspace.note("Long", "Words. ".repeat(1000));
  await reviewer.open(path);
  await reviewer.leaves(() => reviewer.click("Verify"));
  await reviewer.leaves(() => reviewer.press("u"));
  await workspace.actor("notebook_update", { notebook: "issues", id: path, append: "One more line." });
  await reviewer.open();
  assert.deepEqual(await reviewer.texts(".item .actions > *"), ["Read it in full"]);
});

scenario("Back returns to the card that was opened", async (reviewer, workspace, page) => {
  for (const title of "ABCD") await workspace.note(title);
  await reviewer.open();
  await reviewer.leaves(() => reviewer.press("j", "v"));
  await reviewer.leaves(() => reviewer.press("j", "o"));
  await reviewer.leaves(() => page.evaluate(() => history.back()));
  assert.equal(await page.locator(".item:focus h3").innerText(), "B");
});
