// A list of the newest entries. Adding one is cheap, since only those that are still among the
// newest at the next redraw become rows.

import { setText } from "./dom.js";
import { throttled } from "./timing.js";

const MOST_ROWS = 100;
/** How far before the head a new list looks for rows, so that it seldom starts empty. */
export const LOOKBACK_EVENTS = 1000;

/** @template Entry */
export class RecentList {
  #list;
  #pauseButton;
  #toRow;
  /** @type {Entry[]} Oldest first. */
  #undrawn = [];
  #isPaused = false;
  #redraw = throttled(() => this.#draw());

  /**
   * @param {HTMLElement} list
   * @param {HTMLElement} pauseButton
   * @param {(entry: Entry) => HTMLElement} toRow
   */
  constructor(list, pauseButton, toRow) {
    this.#list = list;
    this.#pauseButton = pauseButton;
    this.#toRow = toRow;
    pauseButton.onclick = () => this.#setPaused(!this.#isPaused);
  }

  /** @param {Entry} entry */
  add(entry) {
    if (this.#undrawn.push(entry) >= 2 * MOST_ROWS) this.#undrawn.splice(0, MOST_ROWS);
    this.#redraw();
  }

  clear() {
    this.#undrawn = [];
    this.#list.replaceChildren();
    this.#setPaused(false);
  }

  /** @param {boolean} isPaused */
  #setPaused(isPaused) {
    this.#isPaused = isPaused;
    setText(this.#pauseButton, isPaused ? "Resume" : "Pause");
    this.#pauseButton.classList.toggle("active", isPaused);
    this.#redraw();
  }

  #draw() {
    if (this.#isPaused) return;
    const newest = this.#undrawn.splice(0).slice(-MOST_ROWS).reverse();
    this.#list.prepend(...newest.map(this.#toRow));
    for (const row of [...this.#list.children].slice(MOST_ROWS)) {
      // Otherwise the keyboard would be thrown back to the top of the page.
      if (row.contains(document.activeElement)) this.#list.focus({ preventScroll: true });
      row.remove();
    }
  }
}
