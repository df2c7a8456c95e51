// Writes the first code block of each consumer's section in the docs to `consumers/`, unchanged.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

const FILES = { Browser: "browser.js", Node: "node.js", Python: "live_copy.py" };

const sections = readFileSync(new URL("../../docs/live-copy.md", import.meta.url), "utf8").split(/^## /m);
const folder = new URL("consumers/", import.meta.url);
mkdirSync(folder, { recursive: true });
for (const [heading, file] of Object.entries(FILES)) {
  const code = sections.find((section) => section.startsWith(`${heading}\n`))?.match(/^```\w+\n(.*?)^```$/ms)?.[1];
  if (!code) throw new Error(`docs/live-copy.md has no code under "${heading}"`);
  writeFileSync(new URL(file, folder), code);
}
