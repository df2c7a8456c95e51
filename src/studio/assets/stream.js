// A native EventSource that goes on from its cursor. Left alone, one gives up at the first 503
// and never tells why, so reconnecting is done here.

import { Problem, request } from "./api.js";
import { pause } from "./timing.js";

/** @import { ConnectionView } from "./connection.js" */

const FIRST_DELAY_MILLISECONDS = 500;
const LONGEST_DELAY_MILLISECONDS = 8000;
/** A stream that ends sooner than this doesn't reset the backoff. */
const STEADY_MILLISECONDS = 5000;

const ENDED = { status: 0, title: "Stream ended", detail: "Studio will go on from its last position." };

/**
 * @typedef {object} Feed
 * @property {() => Promise<string>} begin Prepares the view, and gives the cursor to start from.
 * @property {(cursor: string) => URL} url
 * @property {string[]} types The names of the events to take.
 * @property {(event: MessageEvent<string>) => void} take
 */

/**
 * Follows the feed until the signal aborts.
 * @param {Feed} feed
 * @param {ConnectionView} view
 * @param {AbortSignal} signal
 */
export async function follow(feed, view, signal) {
  const position = { cursor: "" };
  let delay = FIRST_DELAY_MILLISECONDS;
  view.showConnecting();
  while (!signal.aborted) {
    const startedAt = performance.now();
    let problem;
    try {
      position.cursor ||= await feed.begin();
      signal.throwIfAborted();
      problem = (await listen(feed, position, view, signal)) ?? (await askWhy(feed.url(position.cursor), signal));
    } catch (error) {
      problem = Problem.from(error);
    }
    if (signal.aborted) return;
    // The audit log was replaced by a shorter one.
    if (problem.title === "Invalid since position" && position.cursor) {
      position.cursor = "";
      continue;
    }
    if (performance.now() - startedAt > STEADY_MILLISECONDS) delay = FIRST_DELAY_MILLISECONDS;
    const retry = new AbortController();
    const retryOrStop = AbortSignal.any([signal, retry.signal]);
    view.showProblem(problem, () => retry.abort());
    if (problem.mayPass) await pause(delay * (0.5 + Math.random() / 2), retryOrStop);
    else if (!retryOrStop.aborted) await new Promise((resolve) => (retryOrStop.onabort = resolve));
    delay = Math.min(delay * 2, LONGEST_DELAY_MILLISECONDS);
  }
}

/**
 * One connection.
 * @param {Feed} feed
 * @param {{ cursor: string }} position Moves with the stream.
 * @param {ConnectionView} view
 * @param {AbortSignal} signal
 * @returns {Promise<Problem | undefined>} Why it ended, or nothing if it never opened.
 */
function listen(feed, position, view, signal) {
  return new Promise((resolve) => {
    const source = new EventSource(feed.url(position.cursor));
    /** @type {Problem | undefined} */
    let ending;
    const close = () => {
      source.close();
      signal.removeEventListener("abort", close);
      resolve(ending);
    };
    signal.addEventListener("abort", close);
    source.onerror = close;
    source.onopen = () => {
      ending = new Problem(ENDED);
      view.showLive();
    };
    source.addEventListener("closed", (event) => (ending = new Problem(JSON.parse(event.data))));
    source.addEventListener("progress", (event) => (position.cursor = event.lastEventId));
    for (const type of feed.types) {
      source.addEventListener(type, (event) => {
        position.cursor = event.lastEventId;
        feed.take(event);
      });
    }
  });
}

/**
 * An EventSource hides the answer that refused it, so this makes the same request again.
 * @param {URL} url
 * @param {AbortSignal} signal
 * @throws {Problem} The refusal, if it still stands.
 */
async function askWhy(url, signal) {
  const response = await request(url, { signal });
  await response.body?.cancel();
  return new Problem(ENDED);
}
