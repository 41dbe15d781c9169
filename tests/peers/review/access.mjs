// Who gets in, and what an error page offers.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { scenario } from "./session.mjs";

/** Runs `body` with the port of another web server on loopback, and returns the headers that the server was sent. */
async function withOtherServer(html, body) {
  const received = [];
  const server = createServer((request, response) => {
    received.push(request.headers);
    response.setHeader("content-type", "text/html").end(html);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    await body(server.address().port);
  } finally {
    server.close().closeAllConnections();
  }
  return received;
}

scenario(
  "another server on the same address gets neither the cookie nor the path",
  async (reviewer, workspace, page) => {
    const { origin, pathname } = new URL(reviewer.home);
    const received = await withOtherServer("<p>Elsewhere</p>", async (port) => {
      await reviewer.open(await workspace.note("Plan", `[Another server](http://127.0.0.1:${port}/page)`));
      await reviewer.click("Another server");
      await reviewer.sees("Elsewhere");
      const seen = await page.evaluate(() => JSON.stringify([document.cookie, document.referrer, { ...localStorage }]));
      assert.equal(seen, '["","",{}]');
    });
    assert.ok(received.length > 0);
    assert.doesNotMatch(JSON.stringify(received), new RegExp(`openstation=|${pathname}`));

    // The browser that signed in may still type a plain address.
    await page.goto(`${origin}/history`, { waitUntil: "commit" });
    await page.waitForURL(`${reviewer.home}history`);
  },
);

scenario("the sign-in link works when it is clicked on another site", async (reviewer, _, page) => {
  await page.context().clearCookies();
  await withOtherServer(`<a href="${await reviewer.server.nextAddress()}">Sign in here</a>`, async (port) => {
    await page.goto(`http://localhost:${port}/`);
    await reviewer.click("Sign in here");
    await reviewer.sees("Nothing is waiting");
  });
});

scenario("an SVG is shown, and never runs its script", async (reviewer, workspace, page) => {
  const script = "<script>document.documentElement.id = 'ran'; localStorage.ran = 'yes'</script>";
  workspace.write(
    "okf/issues/plan.svg",
    `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="9">${script}</svg>`,
  );
  await reviewer.open(await workspace.note("Plan", "![The plan](plan.svg)"));
  assert.equal(await page.locator(".prose img").evaluate((image) => image.naturalWidth), 40);
  await reviewer.open("file/okf/issues/plan.svg");
  await reviewer.open();
  assert.equal(await page.evaluate(() => localStorage.ran), undefined);
  // The browser reports what it has blocked in the SVG's own page.
  reviewer.faults = reviewer.faults.filter((fault) => !/script|favicon/.test(fault));
});

scenario("every error page has a way onward", async (reviewer, workspace, page) => {
  for (const address of ["nowhere", "okf/gone.md", "commit/abcdef0", "edit/okf/gone.md", "activity?day=x"]) {
    await reviewer.open(address);
    await reviewer.isRefused(/\w/);
    await reviewer.click("Inbox");
    await reviewer.sees("Nothing is waiting");
  }
  const path = await workspace.note("Plan");
  await reviewer.open(path);
  await workspace.rewrite(path, "New text.");
  await reviewer.click("Verify");
  await reviewer.isRefused(/since it was shown/);
  await reviewer.click("Go back");
  await reviewer.sees("New text.");

  // A link that has been used leads to the inbox in the browser that used it.
  await page.goto(reviewer.server.address, { waitUntil: "commit" });
  await page.waitForURL(reviewer.home);
  await page.context().clearCookies();
  await reviewer.open("notes");
  await reviewer.sees("Open the latest link");
  await page.getByRole("link", { name: "I have signed in" }).waitFor();
});
