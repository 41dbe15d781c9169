// What the conformance suite runs as its client. It only types commands, and plays the browser in a sign-in.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { createInterface } from "node:readline";

const [binary, url] = process.argv.slice(2);
const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT, HOME } = process.env;
const context = JSON.parse(MCP_CONFORMANCE_CONTEXT ?? "{}");
const workspace = mkdtempSync(`${HOME}/workspace-`);
const env = { HOME, XDG_CACHE_HOME: process.env.XDG_CACHE_HOME, CLIENT_SECRET: context.client_secret ?? "" };

async function run(...words) {
  const child = spawn(binary, [workspace, ...words], { env });
  const result = { stdout: "", stderr: "" };
  child.stderr.on("data", (text) => {
    result.stderr += text;
  });
  createInterface(child.stdout).on("line", (line) => {
    result.stdout += `${line}\n`;
    if (line.startsWith("http://")) fetch(line).catch(console.error);
  });
  [result.status] = await once(child, "close");
  console.error(words.join(" "), result);
  return result;
}

// Makes up a value for each argument that the scenario doesn't give.
function example({ properties = {}, required = [] }) {
  const values = { number: 2, integer: 2, boolean: true, object: {}, array: [] };
  return Object.fromEntries(required.map((name) => [name, values[properties[name]?.type] ?? "text"]));
}

const flags = [];
if (context.client_id) flags.push("--client-id", context.client_id, "--client-secret", "CLIENT_SECRET");
if (scenario === "auth/basic-cimd") flags.push("--client-id", "https://conformance-test.local/client-metadata.json");

await run("init");
await run("plugin", "add", "--mcp", url, "--name", "s", "--agent", "notes", "--yes", ...flags);
const tools = JSON.parse((await run("tool", "list", "--json")).stdout).filter(({ name }) => name.startsWith("mcp__"));
let calls = context.toolCalls?.map((call) => [`mcp__s__${call.name}`, call.arguments]);
// This scenario wants to be sent the schema as the client has it.
if (scenario.endsWith("preservation")) calls = [[tools[1].name, { schema: tools[0].inputSchema }]];
for (const [name, values] of calls ?? tools.map((tool) => [tool.name, example(tool.inputSchema)])) {
  const call = () => run("tool", "call", name, JSON.stringify(values));
  if ((await call()).stderr.includes("plugin login")) {
    await run("plugin", "login", "s");
    await call();
  }
}
