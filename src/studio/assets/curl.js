// Commands for a POSIX shell. They name the variable that holds the key, and never the key.

import { showDialog, toast } from "./dialog.js";
import { make } from "./dom.js";
import { needsKey } from "./session.js";

/** @param {string} text */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @param {string[]} words */
const curl = (...words) => ["curl", ...(needsKey() ? ['-H "X-Api-Key: $GRAPHFEED_API_KEY"'] : []), ...words].join(" ");

/**
 * @param {"PUT" | "POST"} method
 * @param {URL} url
 * @param {unknown} body
 */
export const writeCommand = (method, url, body) =>
  curl("-X", method, quoted(url.href), "\\\n  -d", quoted(JSON.stringify(body)));

/** @param {URL} url */
export async function copyFollowCommand(url) {
  const command = curl("-N", quoted(url.href));
  try {
    await navigator.clipboard.writeText(command);
    toast("Copied the curl command");
  } catch {
    // Pages on plain HTTP have no clipboard, except on localhost.
    showDialog("Copy this command", make("pre", { className: "command" }, command));
  }
}
