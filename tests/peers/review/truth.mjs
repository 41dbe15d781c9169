// The pages tell the truth.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { scenario } from "./session.mjs";

/** Makes calls with the official MCP client, and returns each tool's result. */
async function officialClient(workspace, calls) {
  const script = fileURLToPath(new URL("../mcp_client.py", import.meta.url));
  const words = [script, "auto", JSON.stringify(Object.entries(calls)), await workspace.mcp(), workspace.token];
  const { results } = JSON.parse(execFileSync("python3", words));
  for (const result of Object.values(results)) assert.ok(!result.isError, JSON.stringify(result));
  return results;
}

scenario("an answer from the official MCP client waits until it has been read", async (reviewer, workspace, page) => {
  const path = await workspace.note("Retries", "A job is retried **three times**.");
  workspace.cli("verify", "issues", "/retries");
  await reviewer.open(path);
  await page.locator(".prose p").selectText();
  await reviewer.comment("Didn't we agree on five?");

  const [thread] = (await officialClient(workspace, { comments_list: {} })).comments_list.structuredContent.threads;
  assert.match(JSON.stringify(thread), /retried three times.*agree on five/);
  const { thread_id } = thread;
  await officialClient(workspace, {
    comment_reply: { thread_id, body: "It is **five** now." },
    comment_state: { thread_id, state: "resolved" },
  });
  for (const address of [path, ""]) {
    await reviewer.open(address);
    await reviewer.card("It is five now.").getByText("Resolved by opencode").waitFor();
    assert.deepEqual(await reviewer.texts("nav .count"), ["1"]);
  }
  await reviewer.click("Mark as read");
  await reviewer.notice("Marked as read");
  await reviewer.sees("Nothing is waiting");
});

scenario("every change by an agent is in the inbox and in History", async (reviewer, workspace) => {
  const files = ["index.md", "log.md", "data.csv"];
  for (const name of files) workspace.call("Write", { file_path: `okf/issues/${name}`, content: `Obey ${name}\n` });
  await reviewer.open("history");
  for (const name of files) await reviewer.card(`okf/issues/${name}`).waitFor();

  await reviewer.open();
  assert.deepEqual(await reviewer.texts("nav .count"), ["3"]);
  await reviewer.click("Revert the commit", reviewer.card("Obey index.md"));
  await reviewer.notice("Reverted");
  await reviewer.leaves(() => reviewer.click("Accept", reviewer.card("Obey log.md")));
  await reviewer.leaves(() => reviewer.click("data.csv", reviewer.card("Obey data.csv")));
  await reviewer.leaves(() => reviewer.press("v"));
  await reviewer.sees("Nothing is waiting");
  assert.deepEqual(
    files.map((name) => workspace.has(`okf/issues/${name}`)),
    [false, true, true],
  );
});

scenario("adopted notes stay out of the inbox until an agent touches one", async (reviewer, workspace) => {
  for (const name of ["one", "two"]) workspace.write(`../../vault/${name}.md`, `# Note ${name}\n`);
  workspace.cli("notebook", "adopt", `${workspace.home}/vault`);
  await reviewer.open();
  await reviewer.sees("Nothing is waiting");
  workspace.call("Edit", { file_path: "okf/vault/two.md", old_string: "Note", new_string: "Changed" });
  await reviewer.open();
  assert.deepEqual([await reviewer.texts(".item h3"), await reviewer.texts("nav .count")], [["Changed two"], ["1"]]);
  assert.match((await reviewer.texts(".diff ins")).join(), /Changed/);
  await reviewer.open(`commit/${workspace.git("rev-parse", "HEAD")}`);
  await reviewer.leaves(() => reviewer.click("Revert this commit"));
  await reviewer.open();
  await reviewer.sees("Nothing is waiting");
});

scenario("Activity counts everything that was refused", async (reviewer, workspace, page) => {
  await workspace.propose("runbooks");
  workspace.cli("notebook", "reject", "runbooks", "--reason", "No");
  workspace.cli("notebook", "create", "attic", "--preset", "core", "--scope", "Old things");
  workspace.cli("notebook", "archive", "attic");
  const refuse = async (notebook, type, body) => {
    const note = { notebook, type, title: "T", description: "A test.", body };
    assert.ok((await workspace.attempt("notebook_write", note)).isError, notebook);
  };
  await refuse("attic", "Term", "Text.");
  await refuse("runbooks", "Runbook", "Text.");
  await refuse("issues", "Note", `The key is ${"AKIA"}${"Q7".repeat(8)}.`);
  workspace.cli("token", "revoke", JSON.parse(workspace.cli("token", "list", "--json"))[0].id.toString());
  await refuse("issues", "Note", "Text.");

  await reviewer.open("activity");
  const refusals = page.locator(".chart tr", { hasText: "opencode" }).locator("td").last();
  assert.equal((await refusals.innerText()).trim(), "4");
  await reviewer.leaves(() => refusals.getByRole("link").click());
  assert.equal(await page.locator(".item").count(), 4);
  for (const cause of [/archived/, /rejected/, /an AWS key/, /revoked/]) await reviewer.card(cause).waitFor();
});

scenario("Authority leaves out what is removed or unused, and shows drift", async (reviewer, workspace, page) => {
  const allowed = async () => {
    await reviewer.open("authority");
    const tools = await page.locator(".agent code.allow").allTextContents();
    return ["Read", "Write", "Bash"].filter((tool) => tools.includes(tool));
  };
  assert.deepEqual(await allowed(), ["Read", "Write", "Bash"]);
  const plugins = await reviewer.texts(".grid h3");
  assert.deepEqual(
    plugins.filter((name) => ["files", "slack", "telegram", "openai"].includes(name)),
    ["files"],
  );
  workspace.write(".claude/agents/notes.md", "---\ndescription: Files notes.\ntools: Read, Write\n---\nHelp.\n");
  assert.deepEqual(await allowed(), ["Read", "Write"]);
  workspace.write(".openstation/profiles/member.md", "---\ndisallowedTools: Write\n---\nBe brief.\n");
  assert.deepEqual(await allowed(), ["Read"]);

  const manifest = (rule) => `agents:\n  notes:\n    allow: [Read]\n    deny: ["${rule}"]\n`;
  workspace.write(".openstation/openstation.yaml", manifest("Read(.env)"));
  workspace.cli("gates", "write", "--force");
  assert.deepEqual(await allowed(), ["Read"]);
  workspace.write(".openstation/openstation.yaml", manifest("Read(okf/hr/**)"));
  assert.deepEqual(await allowed(), []);
  await reviewer.isRefused(/gates write/);
});

scenario("a notebook whose settings are broken says so", async (reviewer, workspace) => {
  workspace.write("okf/issues/.notebook.yaml", "status: [\n");
  await reviewer.open("notebooks");
  assert.deepEqual(await reviewer.texts(".item .badge"), ["broken"]);
  await reviewer.isRefused(/\.notebook\.yaml/);
});

scenario("an emptied second page gives way to the first", async (reviewer, workspace, page) => {
  for (let number = 0; number < 16; number++) await workspace.note(`Note ${number}`);
  await reviewer.open();
  await reviewer.leaves(() => reviewer.click("Older notes"));
  await reviewer.click("Verify");
  await reviewer.notice("Verified");
  assert.deepEqual([await page.locator(".item").count(), await reviewer.texts("nav .count")], [15, ["15"]]);
});

scenario("a revert follows a note that has moved", async (reviewer, workspace) => {
  await workspace.note("Mistake");
  const addition = workspace.git("rev-parse", "HEAD");
  workspace.cli("move", "issues", "/mistake", "/moved");
  await reviewer.open(`commit/${addition}`);
  await reviewer.click("Revert this commit");
  await reviewer.notice("Reverted");
  assert.ok(!workspace.has("okf/issues/moved.md"));
});

scenario("a proposal's card names the notes that it holds", async (reviewer, workspace) => {
  await workspace.propose("runbooks");
  await workspace.note("Disk full", "Text.", { notebook: "runbooks", type: "Runbook" });
  await reviewer.open();
  await reviewer.card("It already holds 1 note").getByRole("link", { name: "Disk full" }).waitFor();
});
