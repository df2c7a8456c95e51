// The selected element, with all its properties. It has a view of its own, since the query may
// return only some of them, or only an edge that ends at it.

import { fill, make, setText } from "../dom.js";
import { exact, readableJson } from "../format.js";
import { CheckedView } from "./checked-view.js";
import { isEdge, shortened, titleOf } from "./items.js";
import { ofId } from "./queries.js";

/** @import { Item } from "./types.js" */

const MOST_PROPERTIES = 200;
const VALUE_CHARACTERS = 5000;

/**
 * @typedef {object} Host
 * @property {(id: number | undefined) => void} onSelect
 * @property {(id: number) => void} onToggle Expands the vertex, or undoes that.
 * @property {() => void} onVoid
 */

export class Inspector {
  /** @type {number | undefined} */
  id;
  /** Connects now, if its view isn't live. */
  retry = () => {};
  #namespace;
  #host;
  /** @type {CheckedView | undefined} */
  #view;
  /** @type {Map<string, { term: HTMLElement, value: HTMLElement }>} */
  #entries = new Map();
  #title = make("h2");
  #facts = make("dl", { className: "facts" });
  #properties = make("dl", { className: "facts graph-properties" });
  #count = make("p", { className: "muted" });
  #state = make("p", { className: "muted", role: "status" });
  #toggle = make("button");
  #isGone = false;

  /**
   * @param {string} namespace
   * @param {Host} host
   */
  constructor(namespace, host) {
    this.#namespace = namespace;
    this.#host = host;
    const close = make(
      "button",
      { className: "quiet", ariaLabel: "Close details", onclick: () => host.onSelect(undefined) },
      "✕",
    );
    this.element = make(
      "aside",
      { className: "graph-inspector", ariaLabel: "Details", tabIndex: -1, hidden: true },
      make("header", {}, this.#title, close),
      make("div", {}, this.#state, this.#toggle, this.#facts, this.#properties, this.#count),
    );
  }

  /**
   * @param {number} id
   * @param {Item | undefined} item What is known of it already.
   * @param {string} idsFrom
   */
  open(id, item, idsFrom) {
    this.close();
    this.id = id;
    this.element.hidden = this.#toggle.hidden = false;
    this.#toggle.onclick = () => this.#host.onToggle(id);
    setText(this.#title, `Vertex ${id}`);
    if (item) this.#show(item);
    this.resume(idsFrom);
  }

  /** @param {string} idsFrom */
  resume(idsFrom) {
    this.suspend();
    if (this.id === undefined) return;
    this.#view = new CheckedView(
      this.#namespace,
      { ...ofId(this.id), namesIds: true, idsFrom },
      {
        onUpdate: ({ put: [item] }) => (item ? this.#show(item) : this.#showGone()),
        onStatus: ({ problem }, retry) => {
          this.retry = retry;
          if (!this.#isGone) setText(this.#state, problem ? `Not live. ${problem.title}.` : "");
        },
        onVoid: this.#host.onVoid,
      },
    );
  }

  suspend() {
    this.#view?.close();
  }

  close() {
    this.suspend();
    this.id = undefined;
    this.element.hidden = true;
    this.#isGone = false;
    this.#entries.clear();
    for (const part of [this.#title, this.#facts, this.#properties, this.#count, this.#state]) fill(part);
  }

  /** @param {number[]} expanded */
  offerExpansion(expanded) {
    setText(this.#toggle, expanded.includes(this.id ?? -1) ? "Collapse neighbours" : "Expand neighbours");
  }

  #showGone() {
    this.#isGone = this.#toggle.hidden = true;
    setText(this.#state, "This element no longer exists.");
  }

  /** @param {Item} item */
  #show(item) {
    setText(this.#title, titleOf(item));
    this.#toggle.hidden = isEdge(item);
    if (!this.#facts.hasChildNodes()) this.#showFacts(item);
    const keys = Object.keys(item.properties);
    const listed = new Set(keys.slice(0, MOST_PROPERTIES));
    // Entries change in place, so that selected text stays.
    for (const [key, { term, value }] of this.#entries) {
      if (listed.has(key)) continue;
      this.#entries.delete(key);
      term.remove();
      value.remove();
    }
    let next = this.#properties.firstElementChild;
    for (const key of listed) {
      const entry = this.#entries.get(key) ?? { term: make("dt", {}, key), value: make("dd") };
      if (!this.#entries.has(key))
        for (const part of [entry.term, entry.value]) this.#properties.insertBefore(part, next);
      this.#entries.set(key, entry);
      setText(entry.value, shortened(readableJson(item.properties[key]), VALUE_CHARACTERS));
      next = entry.value.nextElementSibling;
    }
    const rest = keys.length - listed.size;
    setText(this.#count, keys.length === 0 ? "No properties" : rest > 0 ? `and ${exact(rest)} more` : "");
  }

  /** @param {Item} item */
  #showFacts(item) {
    /** @type {(name: string, value: Node | string) => void} */
    const add = (name, value) => this.#facts.append(make("dt", {}, name), make("dd", {}, value));
    /** @param {number} id */
    const link = (id) => make("button", { className: "link", onclick: () => this.#host.onSelect(id) }, `Vertex ${id}`);
    if (item.label) add("Label", item.label);
    if (!isEdge(item)) return;
    add("Type", item.edgePropertyId);
    add("Source", link(item.sourceVertex));
    add("Target", link(item.targetVertex));
  }
}
