// Events a second over the last minute, worked out from how fast the head moves.

import { byId, setText, typed } from "./dom.js";
import { compact, exact } from "./format.js";

/** @import { FeedStatus } from "./types.js" */

/** The size of the drawing's `viewBox`: one unit across is one second. */
const [SECONDS, HEIGHT] = [60, 100];
const LOWEST_TOP = 10;

export class RateChart {
  /** @type {{ second: number, rate: number }[]} */
  #samples = [];
  /** @type {{ second: number, status: FeedStatus } | undefined} */
  #previous;

  clear() {
    this.#samples = [];
    this.#previous = undefined;
    this.#draw(0);
  }

  /** @param {FeedStatus} status */
  add(status) {
    const [second, previous] = [performance.now() / 1000, this.#previous];
    this.#previous = { second, status };
    // Heads of different epochs may be of different histories.
    if (previous?.status.epoch !== status.epoch) return;
    const rate = Math.max(0, status.head - previous.status.head) / (second - previous.second);
    if (this.#samples.length === 0) this.#samples.push({ second: previous.second, rate });
    this.#samples = [...this.#samples.filter((sample) => second - sample.second <= SECONDS), { second, rate }];
    this.#draw(second);
  }

  /** @param {number} now */
  #draw(now) {
    const rates = this.#samples.map(({ rate }) => rate);
    const [latest, peak] = [Math.round(rates.at(-1) ?? 0), Math.max(0, ...rates)];
    const top = roundUp(Math.max(peak, LOWEST_TOP));
    const points = this.#samples.map(({ second, rate }) => [SECONDS - (now - second), HEIGHT * (1 - rate / top)]);
    const line = points.length > 0 ? `M${points.join("L")}` : "";
    typed("chart-line", SVGPathElement).setAttribute("d", line);
    typed("chart-area", SVGPathElement).setAttribute("d", line && `${line}V${HEIGHT}H${points[0]?.[0]}Z`);
    setText(byId("chart-top"), compact(top));
    setText(byId("chart-middle"), compact(top / 2));
    setText(byId("rate"), exact(latest));
    byId("chart").ariaLabel =
      `Events a second: ${exact(latest)} now, and at most ${exact(Math.round(peak))} in the last minute`;
  }
}

/**
 * The next round number, so that the scale reads well and seldom moves.
 * @param {number} number
 */
function roundUp(number) {
  const magnitude = 10 ** Math.floor(Math.log10(number));
  return magnitude * ([1, 2, 3, 5].find((step) => step * magnitude >= number) ?? 10);
}
