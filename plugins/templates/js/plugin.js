import { readFile, tool } from "./vendor/openstation.js";

tool(
  {
    name: "count",
    description: "Counts the words in a note.",
    properties: { path: { type: "string", description: "The note to count, such as okf/index.md." } },
    required: ["path"],
    readOnly: true,
  },
  (/** @type {{path: string}} */ { path }) => `${readFile(path).match(/\S+/g)?.length ?? 0} words`,
);
