// Notes, diffs, searches and History read as a reviewer expects.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { scenario } from "./session.mjs";

const NOTE = `Jump to [the risks](#known-risks), or see https://example.com/a_b.[^why]

![The logo](logo.png)

- [x] Agreed
- [ ] Shipped

> [!warning] Mind the gap
> It is wide.

これは**「重要」**です。

${"Filler.\n\n".repeat(40)}
## Known risks

[^why]: Because we must.`;

scenario("a note looks as its author meant", async (reviewer, workspace, page) => {
  workspace.write("okf/issues/logo.png", readFileSync(new URL("../../../docs/review.png", import.meta.url)));
  await reviewer.open(await workspace.note("Plan", NOTE));
  const prose = page.locator(".prose");
  assert.ok(await prose.locator("img").evaluate((image) => image.naturalWidth > 100));
  assert.deepEqual(await prose.getByRole("checkbox").evaluateAll((boxes) => boxes.map((box) => box.checked)), [
    true,
    false,
  ]);
  assert.match(await prose.locator(".callout-title").innerText(), /^warning Mind the gap$/i);
  assert.deepEqual(await reviewer.texts(".prose strong"), ["「重要」"]);
  assert.equal(await prose.getByRole("link", { name: "example.com" }).getAttribute("href"), "https://example.com/a_b");
  assert.doesNotMatch(await prose.innerText(), /[[\]*#]/);
  assert.equal(await page.getByText("appear only in its source").count(), 0);

  await reviewer.click("the risks");
  await page.locator(":target", { hasText: "Known risks" }).waitFor();
  await prose.locator("sup a").click();
  await page.locator(":target", { hasText: "Because we must." }).waitFor();
});

scenario("a diff marks the changed words", async (reviewer, workspace) => {
  const body = (limit) => `Each client\nmay make\n${limit} calls\nin any\none hour.`;
  const path = await workspace.note("Limits", body(600));
  workspace.cli("verify", "issues", "/limits");
  await workspace.rewrite(path, body(800));
  for (const address of ["", path]) {
    await reviewer.open(address);
    assert.deepEqual([await reviewer.texts(".diff del"), await reviewer.texts(".diff ins")], [["600"], ["800"]]);
  }
  await reviewer.open(`commit/${workspace.git("rev-parse", "HEAD")}`);
  assert.ok((await reviewer.texts(".diff ins")).includes("800"));
});

scenario("a search has a count, plain snippets, and filters that apply at once", async (reviewer, workspace, page) => {
  const path = await workspace.note("Zoo", "## Animals\n\nThe **zebra** is in [the park](https://example.com/park).");
  await workspace.note("Crossing guide", "A zebra crossing, unlike [[zoo]].");
  workspace.cli("verify", "issues", "/zoo");
  await reviewer.open("notes");
  await reviewer.press("/");
  await page.keyboard.type("zebra");
  await reviewer.leaves(() => reviewer.press("Enter"));
  await reviewer.sees("2 notes found");
  await reviewer.choose("verified", "yes");
  await reviewer.sees("1 note found");
  assert.deepEqual(await reviewer.texts(".snippet"), ["Animals › The zebra is in the park."]);

  await reviewer.open(path);
  assert.deepEqual(await reviewer.texts(".rows .title"), ["Crossing guide"]);
});

scenario(
  "History is filtered, tells a verification from an edit, and opens a short id",
  async (reviewer, workspace, page) => {
    workspace.cli("notebook", "create", "ops", "--preset", "core", "--scope", "Running things");
    await workspace.rewrite(await workspace.note("Plan"), "New text.");
    workspace.cli("verify", "issues", "/plan");
    const verification = workspace.git("rev-parse", "--short", "HEAD");
    workspace.call("notebook_write", { notebook: "ops", type: "Term", title: "Page", description: "A.", body: "B." });
    for (const [filters, outcomes] of [
      [{ agent: "opencode" }, ["edited", "added"]],
      [{ agent: "notes" }, ["added"]],
      [{ person: "sam", notebook: "issues" }, ["verified"]],
      [{ outcome: "edited" }, ["edited"]],
    ]) {
      await reviewer.open("history");
      for (const [name, value] of Object.entries(filters)) await reviewer.choose(name, value);
      assert.deepEqual(await reviewer.texts(".item .badge"), outcomes, JSON.stringify(filters));
    }
    await page.getByLabel("Open a commit").fill(verification);
    await reviewer.press("Enter");
    await page.getByRole("heading", { name: "Verify okf/issues/plan.md" }).waitFor();
  },
);
