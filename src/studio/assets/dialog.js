// The one modal dialog, and short confirmations.

import { byId, fill, make, setText, typed } from "./dom.js";
import { readableJson } from "./format.js";
import { Latest, pause } from "./timing.js";

/** @import { Child } from "./dom.js" */

const TOAST_MILLISECONDS = 4000;

const dialog = typed("dialog", HTMLDialogElement);
const toasts = new Latest();
const showing = new Latest();
/** @type {HTMLElement | null | undefined} Takes the focus if what opened the dialog is gone when it closes. */
let surroundings;

export function closeDialog() {
  showing.stop();
  const wasOpen = dialog.open;
  dialog.close();
  fillDialog("");
  const focus = document.activeElement;
  if (wasOpen && (focus === document.body || dialog.contains(focus))) surroundings?.focus({ preventScroll: true });
}

byId("dialog-close").onclick = closeDialog;
dialog.oncancel = closeDialog;
// A browser may close it without asking first.
dialog.onclose = () => dialog.open || closeDialog();
dialog.onclick = (event) => {
  const isOnBackdrop = event.target === dialog;
  if (isOnBackdrop) closeDialog();
};

/**
 * @param {string} title
 * @param {Child[]} content
 * @returns {AbortSignal} Aborts when the dialog closes, or is shown anew.
 */
export function showDialog(title, ...content) {
  fillDialog(title, ...content);
  if (dialog.open) byId("dialog-close").focus();
  else {
    surroundings = document.activeElement?.parentElement?.closest("[tabindex]");
    dialog.showModal();
  }
  return showing.restart();
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function fillDialog(title, ...content) {
  setText(byId("dialog-title"), title);
  fill(byId("dialog-body"), ...content);
}

/** @param {[name: string, value: Child][]} pairs Those with no value are left out. */
export function factList(pairs) {
  const given = pairs.filter(([, value]) => value !== undefined && value !== false);
  const list = make("dl", { className: "facts" });
  for (const [name, value] of given) list.append(make("dt", {}, name), make("dd", {}, value));
  return list;
}

/** @param {unknown} value */
export const jsonBlock = (value) => make("pre", {}, readableJson(value));

/** @param {string} message */
export async function toast(message) {
  const signal = toasts.restart();
  setText(byId("toast"), message);
  await pause(TOAST_MILLISECONDS, signal);
  if (!signal.aborted) setText(byId("toast"), "");
}
