// Waiting and repeating, both of which end with a signal.

import { pause } from "./lib/timing.js";

export { pause };

/**
 * Repeats `work` while the page is visible.
 * @param {number | (() => number)} milliseconds A function is asked after each round.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} work
 */
export async function poll(milliseconds, signal, work) {
  while (!signal.aborted) {
    if (!document.hidden) await work();
    await pause(typeof milliseconds === "number" ? milliseconds : milliseconds(), signal);
  }
}

const REDRAW_MILLISECONDS = 100;

/**
 * Gives a function that asks for a redraw. However often it is called, there are few of those.
 * @param {() => void} draw
 */
export function throttled(draw) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    setTimeout(() => {
      isDue = false;
      draw();
    }, REDRAW_MILLISECONDS);
  };
}

/** Work of which only the latest start goes on. */
export class Latest {
  #controller = new AbortController();

  get signal() {
    return this.#controller.signal;
  }

  /** Ends the earlier work, and gives the signal for the next. */
  restart() {
    this.stop();
    this.#controller = new AbortController();
    return this.#controller.signal;
  }

  stop() {
    this.#controller.abort();
  }
}
