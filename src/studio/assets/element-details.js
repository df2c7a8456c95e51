// An element's current state. Events carry no values, so it is read when asked for.

import { Problem, namespaceUrl, read } from "./api.js";
import { factList, jsonBlock, showDialog } from "./dialog.js";
import { make } from "./dom.js";
import { exact } from "./format.js";
import { Latest } from "./timing.js";

/** @import { GraphElement } from "./types.js" */

const MOST_LINKS = 30;

const reading = new Latest();

/**
 * @param {string} namespace
 * @param {number} id
 */
export async function showElement(namespace, id) {
  const signal = reading.restart();
  try {
    /** @type {GraphElement} */
    const element = await read(namespaceUrl(namespace, `/graphelement/${id}`), signal);
    showDialog(`${element.outEdges ? "Vertex" : "Edge"} ${id}`, ...describe(namespace, element));
  } catch (error) {
    if (signal.aborted) return;
    const problem = Problem.from(error);
    showAbsence(id, problem.status === 404 ? "This element no longer exists." : problem.message);
  }
}

/** @param {number} id */
export function showVoidId(id) {
  showAbsence(id, "This id is from before a resync that made ids void. It may now name another element.");
}

/**
 * @param {number} id
 * @param {string} explanation
 */
function showAbsence(id, explanation) {
  showDialog(`Element ${id}`, make("p", { className: "muted" }, explanation));
}

/**
 * @param {string} namespace
 * @param {GraphElement} element
 */
function describe(namespace, element) {
  /** @param {number} id */
  const link = (id) => make("button", { className: "link", onclick: () => showElement(namespace, id) }, String(id));
  /** @param {number[]} ids */
  const links = (ids) => {
    const rest = ids.length - MOST_LINKS;
    return make(
      "span",
      { className: "links" },
      ...ids.slice(0, MOST_LINKS).map(link),
      rest > 0 && `and ${exact(rest)} more`,
    );
  };
  /**
   * @template T
   * @param {string} title
   * @param {Record<string, T> | undefined} members
   * @param {(member: T) => Node} render
   */
  const section = (title, members, render) => {
    const entries = Object.entries(members ?? {});
    if (entries.length === 0) return [];
    return [make("h3", {}, title), factList(entries.map(([name, member]) => [name, render(member)]))];
  };
  const { label, edgePropertyId, sourceVertex, targetVertex, properties } = element;
  return [
    factList([
      ["Label", label ?? make("span", { className: "muted" }, "none")],
      ["Type", edgePropertyId],
      ["Source", sourceVertex !== undefined && link(sourceVertex)],
      ["Target", targetVertex !== undefined && link(targetVertex)],
    ]),
    ...section("Properties", properties, jsonBlock),
    ...section("Edges out", element.outEdges, links),
    ...section("Edges in", element.inEdges, links),
  ];
}
