// A copy of the prepared workspace, and the ways in which people and agents other than the reviewer change it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

export const setup = JSON.parse(process.argv[2]);

export class Workspace {
  home = mkdtempSync(join(process.env.HOME, "copy-"));
  root = join(this.home, "openstation/notes");
  token = setup.token;
  #options = { cwd: this.home, env: { ...setup.env, HOME: this.home }, encoding: "utf8" };
  #processes = [];
  #mcp;

  constructor() {
    cpSync(setup.root, this.root, { recursive: true });
    this.git("add", "-A");
    this.git("commit", "-qm", "Start", "--allow-empty");
  }

  read = (path) => readFileSync(join(this.root, path), "utf8");
  has = (path) => existsSync(join(this.root, path));
  cli = (...words) => execFileSync(setup.binary, ["notes", ...words], { ...this.#options, stdio: "pipe" });
  subjects = () => this.git("log", "--format=%s").split("\n");

  write(path, content) {
    mkdirSync(dirname(join(this.root, path)), { recursive: true });
    writeFileSync(join(this.root, path), content);
  }

  git(...words) {
    const identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"];
    const env = { PATH: process.env.PATH, HOME: this.home, GIT_CONFIG_NOSYSTEM: "1" };
    return execFileSync("git", [...identity, ...words], { cwd: this.root, env, encoding: "utf8" }).trim();
  }

  /** A call by the workspace's own agent. */
  call = (tool, input) => this.cli("tool", "call", tool, JSON.stringify(input));

  /** Starts a command that keeps running, and waits for the address on the line that has `marker`. */
  async start(words, marker) {
    const child = spawn(setup.binary, ["notes", ...words], { ...this.#options, stdio: ["ignore", "pipe", "inherit"] });
    const ended = once(child, "exit");
    const stop = () => child.kill() && ended;
    this.#processes.push(stop);
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    const nextAddress = async () => {
      const { value } = await lines.next();
      return value.includes(marker) ? value.match(/http:\S+/)[0] : nextAddress();
    };
    return { address: await nextAddress(), nextAddress, stop };
  }

  stop = () => Promise.all(this.#processes.map((stop) => stop()));

  async mcp() {
    this.#mcp ??= (await this.start(["serve", "--listen", "127.0.0.1:0"], "listening on")).address;
    return `${this.#mcp}/mcp`;
  }

  /** A call by the outside actor `opencode`, which may be refused. */
  async attempt(name, input) {
    const accept = "application/json, text/event-stream";
    const response = await fetch(await this.mcp(), {
      method: "POST",
      headers: { authorization: `Bearer ${this.token}`, accept, "content-type": "application/json" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } }),
    });
    return response.ok ? (await response.json()).result : { isError: true, status: response.status };
  }

  async actor(name, input) {
    const result = await this.attempt(name, input);
    assert.ok(!result.isError, JSON.stringify(result));
    return result.structuredContent;
  }

  /** Has the actor file a note, and returns its path. */
  async note(title, body = "Some text.", more = {}) {
    const note = { notebook: "issues", type: "Note", title, description: "A test.", body, ...more };
    return (await this.actor("notebook_write", note)).path;
  }

  async rewrite(path, body) {
    const note = { notebook: path.split("/")[1], id: path };
    await this.actor("notebook_update", { ...note, body, base_etag: (await this.actor("notebook_read", note)).etag });
  }

  isVerified = (path) => /^verified:/m.test(this.read(path));
  threads = async () => (await this.actor("comments_list", { notebook: "issues" })).threads;

  propose = (slug, description = "Steps for whoever is on call, with one page for each alert.") =>
    this.actor("notebook_create", {
      slug,
      name: slug[0].toUpperCase() + slug.slice(1),
      description,
      scope: "Alerts, and what to do about each",
      rationale: "These steps are scattered through the issues.",
      types: [{ name: "Runbook", description: "What to do when one alert fires." }],
    });
}
