// The namespace picker.

import { read, urlOf } from "./api.js";
import { setOptions, typed } from "./dom.js";
import { recall, remember } from "./place.js";
import { Latest, poll } from "./timing.js";

/** @import { Namespace } from "./types.js" */

const POLL_MILLISECONDS = 5000;
const DEFAULT = "default";

export class NamespacePicker {
  #select = typed("namespace", HTMLSelectElement);
  #polling = new Latest();
  #onChoice;
  /** @type {string | undefined} Empty if there is none to choose. */
  #chosen;

  /** @param {(name: string) => void} onChoice Gets an empty name if there is none to choose. */
  constructor(onChoice) {
    this.#onChoice = onChoice;
    this.#select.onchange = () => {
      remember("ns", this.#select.value);
      this.#choose(this.#select.value);
    };
  }

  start() {
    const signal = this.#polling.restart();
    this.#chosen = undefined;
    poll(POLL_MILLISECONDS, signal, async () => {
      /** @type {Promise<{ namespaces: Namespace[] }>} */
      const reading = read(urlOf("ns"), signal);
      const listing = await reading.catch(() => undefined);
      if (signal.aborted) return;
      if (listing) this.#offer(listing.namespaces.map(({ name }) => name));
      // With a namespace chosen, its stream tells the user what is wrong.
      else if (this.#chosen === undefined) this.#offer([DEFAULT]);
    });
  }

  stop() {
    this.#polling.stop();
    setOptions(this.#select, [], "");
  }

  /** @param {string[]} names */
  #offer(names) {
    const chosen = this.#chosen || recall("ns") || (names.includes(DEFAULT) ? DEFAULT : (names[0] ?? ""));
    // One that is gone stays chosen, so that the user sees why and isn't moved elsewhere unasked.
    setOptions(this.#select, !chosen || names.includes(chosen) ? names : [chosen, ...names], chosen);
    if (chosen !== this.#chosen) this.#choose(chosen);
  }

  /** @param {string} name */
  #choose(name) {
    this.#chosen = name;
    this.#onChoice(name);
  }
}
