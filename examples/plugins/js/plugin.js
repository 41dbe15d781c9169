import { readFile, tool } from "./vendor/openstation.js";

const LINK = /https:\/\/[^\s<>()"\]]*[^\s<>()"\].,;:!?]/g;
const MAX_LINKS = 20;

/**
 * @param {string} url
 * @returns {Promise<{url: string, problem: string}[]>}
 */
async function problemsWith(url) {
  try {
    // The host follows no redirect, so one counts as alive.
    const { status } = await fetch(url, { method: "HEAD" });
    return status < 400 || status === 405 ? [] : [{ url, problem: `HTTP ${status}` }];
  } catch {
    return [{ url, problem: "it can't be reached" }];
  }
}

tool(
  {
    name: "check",
    description: `Tries the first ${MAX_LINKS} HTTPS links in a note, and lists those that are broken.`,
    properties: { path: { type: "string", description: "The note, such as okf/index.md." } },
    required: ["path"],
    readOnly: true,
  },
  async (/** @type {{path: string}} */ { path }) => {
    const links = [...new Set(readFile(path).match(LINK))].slice(0, MAX_LINKS);
    return { tried: links.length, broken: (await Promise.all(links.map(problemsWith))).flat() };
  },
);
