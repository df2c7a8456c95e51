// Studio's clients. The URL is relative to this file, so Studio works under a proxy's prefix.

import { compareNames } from "./format.js";
import { Client, Problem } from "./lib/index.js";
import { whileInView } from "./visibility.js";
import { withSignOfWaiting } from "./waiting.js";

/** @import { Status } from "./lib/index.js" */
/** @import { Namespace } from "./types.js" */

const DEADLINE_MILLISECONDS = 10_000;

/** @type {typeof fetch} */
function watchedFetch(url, options) {
  // The client asks for position markers on its streams, and on nothing else.
  const isStream = url instanceof URL && url.searchParams.has("progress");
  const signal = isStream ? whileInView(options?.signal) : options?.signal;
  return withSignOfWaiting(fetch(url, { ...options, signal, cache: "no-store" }));
}

/** @param {string} [token] Leave it out to use the session's cookie. */
export const clientWith = (token) =>
  new Client({
    url: new URL("..", import.meta.url).href,
    token,
    timeout: DEADLINE_MILLISECONDS,
    fetch: watchedFetch,
    // Keeps the digits that a double would change.
    readDecimal: JSON.rawJSON,
  });

export const server = clientWith();

/**
 * All that the credential opens, in the order of their names. Listing them loads none.
 * @param {AbortSignal} signal
 */
export async function readNamespaces(signal) {
  /** @type {{ body: { namespaces: Namespace[] } }} */
  const { body } = await server.request("GET", "/ns", { signal });
  return body.namespaces.sort((a, b) => compareNames(a.name, b.name));
}

/**
 * Narrows what a request threw. Anything but a problem is a bug, and is thrown on.
 * @param {unknown} error
 */
export function asProblem(error) {
  if (error instanceof Problem) return error;
  throw error;
}

/**
 * How a failed request is shown as the state of a stream.
 * @param {Problem} problem
 * @returns {Status}
 */
export const statusAfter = (problem) => ({ state: problem.mayPass ? "reconnecting" : "stopped", problem });

/**
 * Whether a mirror refused a read because it has no whole copy of its tables yet.
 * @param {Problem} problem
 */
export const awaitsCopy = ({ title }) => title === "Source not ready";
