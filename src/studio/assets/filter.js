// The filter form. Its fields are the feed's query parameters, and the server judges their values.

import { byId, make, setText, typed } from "./dom.js";
import { recall, remember } from "./place.js";

export const KINDS = ["vertexCreated", "vertexRemoved", "edgeCreated", "edgeRemoved", "propertySet", "propertyRemoved"];
const CHOICES = { kinds: KINDS, elements: ["vertex", "edge"] };
const TYPING_MILLISECONDS = 300;

export class FilterForm {
  #form = typed("filter", HTMLFormElement);
  #onChange;
  #typingTimer = 0;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    for (const [name, values] of Object.entries(CHOICES)) {
      const chips = values.map((value) =>
        make("label", { className: "chip" }, make("input", { type: "checkbox", name, value }), value),
      );
      byId(`filter-${name}`).append(...chips);
    }
    this.#form.oninput = () => {
      clearTimeout(this.#typingTimer);
      this.#typingTimer = setTimeout(() => this.#apply(), TYPING_MILLISECONDS);
    };
    const toggle = byId("filter-toggle");
    toggle.onclick = () => {
      this.#form.hidden = !this.#form.hidden;
      toggle.ariaExpanded = String(!this.#form.hidden);
    };
    byId("filter-reset").onclick = () => {
      this.#form.reset();
      this.#apply();
      toggle.focus();
    };
  }

  /** @returns {Record<string, string>} */
  get query() {
    const data = new FormData(this.#form);
    const lists = [...data.keys()].map((name) => [name, data.getAll(name).join(",")]);
    return Object.fromEntries(lists.filter(([, list]) => list));
  }

  /** Takes the filter from the page's URL. */
  restore() {
    const query = new URLSearchParams(recall("filter"));
    for (const input of this.#form.querySelectorAll("input")) {
      const list = query.getAll(input.name).join(",");
      if (input.type === "checkbox") input.checked = list.split(",").some((value) => value.trim() === input.value);
      else input.value = list;
    }
    this.#summarize();
  }

  #apply() {
    const text = new URLSearchParams(this.query).toString();
    if (text === recall("filter")) return;
    remember("filter", text);
    this.#summarize();
    this.#onChange();
  }

  #summarize() {
    const text = describeFilter(this.query);
    setText(byId("filter-text"), text);
    byId("filter-summary").hidden = !text;
  }
}

/** @param {Record<string, string | boolean | (string | number)[]>} filter */
export function describeFilter(filter) {
  /**
   * The server would split at a comma, trim an outer space, and drop a backslash before a space.
   * @param {string | number} value
   */
  const escaped = (value) => String(value).replace(/,|^\s|\s$|(?<=\\)\s/g, "\\$&");
  const parts = Object.entries(filter).map(
    ([name, list]) => `${name}=${Array.isArray(list) ? list.map(escaped).join(",") : list}`,
  );
  return parts.join(" & ");
}
