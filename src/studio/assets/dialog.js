// The one modal dialog, and short confirmations.

import { byId, fill, make, setText, typed } from "./dom.js";
import { Latest, pause } from "./timing.js";

/** @import { Child } from "./dom.js" */

const TOAST_MILLISECONDS = 2500;
const ONE_LINE_CHARACTERS = 40;

const dialog = typed("dialog", HTMLDialogElement);
const toasts = new Latest();

export const closeDialog = () => dialog.close();

byId("dialog-close").onclick = closeDialog;
dialog.onclick = (event) => {
  const isOnBackdrop = event.target === dialog;
  if (isOnBackdrop) closeDialog();
};

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function showDialog(title, ...content) {
  setText(byId("dialog-title"), title);
  fill(byId("dialog-body"), ...content);
  if (dialog.open) byId("dialog-close").focus();
  else dialog.showModal();
}

/** @param {[name: string, value: Child][]} pairs Those with no value are left out. */
export function factList(pairs) {
  const given = pairs.filter(([, value]) => value !== undefined && value !== false);
  const list = make("dl", { className: "facts" });
  for (const [name, value] of given) list.append(make("dt", {}, name), make("dd", {}, value));
  return list;
}

/** @param {unknown} value */
export function jsonBlock(value) {
  const line = JSON.stringify(value);
  return make("pre", {}, line.length <= ONE_LINE_CHARACTERS ? line : JSON.stringify(value, null, 2));
}

/** @param {string} message */
export async function toast(message) {
  const signal = toasts.restart();
  setText(byId("toast"), message);
  await pause(TOAST_MILLISECONDS, signal);
  if (!signal.aborted) setText(byId("toast"), "");
}
