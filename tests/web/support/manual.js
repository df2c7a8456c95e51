// The manual's pages, for tests that run what they show.

import { readFileSync } from "node:fs";

/** `path` is from the repository's root. */
export const readPage = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url), "utf8");

/** The text from this heading up to the next. */
export function section(page, heading) {
  const found = page.split(/^#+ /m).find((text) => text.startsWith(`${heading}\n`));
  if (!found) throw new Error(`the page has no heading "${heading}"`);
  return found;
}

export function codeBlocks(text) {
  return [...text.matchAll(/^```(\w+)\n(.*?)^```$/gms)].map(([, language, code]) => ({ language, code }));
}
