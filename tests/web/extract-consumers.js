// Writes the first code block of each client's section in the docs to `consumers/`, unchanged.

import { mkdirSync, writeFileSync } from "node:fs";
import { codeBlocks, readPage, section } from "./support/manual.js";

const FILES = { Browser: "browser.js", Node: "node.js", Python: "live_view.py" };

const page = readPage("docs/views.md");
const folder = new URL("consumers/", import.meta.url);
mkdirSync(folder, { recursive: true });
for (const [heading, file] of Object.entries(FILES)) {
  writeFileSync(new URL(file, folder), codeBlocks(section(page, heading))[0].code);
}
