// One graph event as a row.

import { make } from "./dom.js";
import { clock } from "./format.js";

/** @import { Change, Resync } from "./types.js" */

/** @type {Record<string, string>} */
const REASONS = {
  overflow: "Events were skipped, because a reader or the feed fell behind.",
  seekOutOfRange: "The server can't replay what came after the last position.",
  trim: "The elements were renumbered.",
  tabulaRasa: "The graph was emptied.",
  load: "The graph was loaded in bulk.",
  delegateWrite: "A bulk write changed elements without an event for each.",
};

/** @param {Change | Resync} event */
export const voidsIds = (event) =>
  "reason" in event && (event.idsVoid === true || ["trim", "tabulaRasa", "load"].includes(event.reason));

/**
 * @param {Change | Resync} event
 * @param {(id: number) => void} inspect
 */
export function eventRow(event, inspect) {
  return "reason" in event ? gapRow(event) : changeRow(event, inspect);
}

/**
 * The seq and time at the end of a row's first line.
 * @param {number} seq
 * @param {string} timestamp
 */
export function stamp(seq, timestamp) {
  const time = make("time", { title: timestamp }, clock(timestamp));
  return make("span", { className: "stamp" }, make("span", { className: "seq" }, `#${seq}`), time);
}

/**
 * @param {Change} change
 * @param {(id: number) => void} inspect
 */
function changeRow({ seq, ts, kind, element, id, label, key, edgePropertyId, source, target }, inspect) {
  const tone = kind.endsWith("Created") ? "created" : kind.endsWith("Removed") ? "removed" : "set";
  const subject = make(
    "span",
    { className: "subject" },
    make("strong", {}, `${element} ${id}`),
    label !== undefined && make("bdi", { className: "tag label" }, label),
    key !== undefined && make("bdi", { className: "key" }, key),
    edgePropertyId !== undefined &&
      make("span", { className: "ends" }, `${source} → `, make("bdi", {}, edgePropertyId), ` → ${target}`),
  );
  const name = make("span", { className: `kind ${tone}` }, kind);
  return make(
    "li",
    {},
    make("button", { className: "row", onclick: () => inspect(id) }, name, stamp(seq, ts), subject),
  );
}

/** @param {Resync} resync */
function gapRow(resync) {
  const isVoiding = voidsIds(resync);
  const explanation = (REASONS[resync.reason] ?? "") + (isVoiding ? " Earlier ids are void." : "");
  return make(
    "li",
    { className: isVoiding ? "row gap voiding" : "row gap" },
    make("span", { className: "kind" }, `resync: ${resync.reason}`),
    stamp(resync.seq, resync.ts),
    make("span", { className: "explanation" }, explanation),
  );
}
