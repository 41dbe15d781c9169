// Activity, after two turns in a terminal two days ago, and a refused call and a chat with an approval today.

import assert from "node:assert/strict";
import { scenario } from "./session.mjs";

scenario("a chat's turn shows who asked, who approved, its usage and its commit", async (reviewer, _, page) => {
  await reviewer.open("activity");
  await reviewer.choose("outcome", "approved");
  assert.match(await page.locator(".item h2").innerText(), /^a-member .*notes$/);
  const steps = await page.locator(".item").innerText();
  assert.match(steps, /okf\/policies\/tone\.md, by an-admin \(telegram:\d+\)/);
  assert.match(steps, /\d+ tokens in .* and 7 out, of m, for \$0\.\d+/);
  await reviewer.press("j", "o");
  await reviewer.sees("Be kind.");
});

scenario("turns are filtered by agent, person, notebook and outcome", async (reviewer, _, page) => {
  for (const [filters, expected] of [
    [{ person: "a-member" }, [/Set our tone/]],
    [{ agent: "notes", notebook: "policies" }, [/Set our tone/]],
    [{ notebook: "issues", outcome: "wrote" }, [/interval schedules/]],
    [{ person: "sam", outcome: "refused" }, [/\.env/]],
    [{ person: "a-member", outcome: "refused" }, []],
  ]) {
    await reviewer.open("activity");
    for (const [name, value] of Object.entries(filters)) await reviewer.choose(name, value);
    const turns = await page.locator(".item").allInnerTexts();
    assert.equal(turns.length, expected.length, `${JSON.stringify(filters)}: ${turns}`);
    for (const [place, turn] of turns.entries()) assert.match(turn, expected[place]);
  }
});

scenario(
  "spending is charted by day against the budgets, and each number is a link",
  async (reviewer, workspace, page) => {
    await reviewer.open("activity");
    const tokens = (await reviewer.texts(".spending td:first-of-type")).map(Number);
    assert.deepEqual(tokens.map(Math.sign), [1, 0, 1]);
    const used = workspace
      .cli("log", "--json")
      .split("\n")
      .filter((line) => line.includes('"kind":"usage"'));
    const counts = used.flatMap((line) => [...line.matchAll(/_tokens":(\d+)/g)].map((found) => Number(found[1])));
    assert.equal(
      tokens[0] + tokens[2],
      counts.reduce((sum, count) => sum + count),
    );
    assert.equal(await page.locator(".spending td:first-of-type .limit").count(), 3);
    assert.equal(
      await page
        .getByRole("meter")
        .first()
        .evaluate((meter) => meter.value),
      tokens[0] / 1000,
    );

    await reviewer.leaves(() => page.locator(".spending tr").last().getByRole("link").first().click());
    const turns = await page.locator("main").innerText();
    assert.ok(turns.includes("interval schedules") && !turns.includes("Set our tone"), turns);
  },
);
