// Requests to the server. URLs are relative to this file, so Studio works under a proxy's prefix.

import { parseExactly } from "./format.js";

const ROOT = new URL("..", import.meta.url);

/** @typedef {{ status: number, title: string, detail?: string }} ProblemJson */

/** A refusal by the server, or with status 0 a failure to reach it. */
export class Problem extends Error {
  /** @param {ProblemJson} json */
  constructor({ status, title, detail = "" }) {
    super(detail || title);
    this.status = status;
    this.title = title;
    this.detail = detail;
  }

  /** @param {unknown} error */
  static from(error) {
    if (error instanceof Problem) return error;
    return new Problem({ status: 0, title: "Server unreachable", detail: "The server didn't answer." });
  }

  /** Whether the same request may succeed later. */
  get mayPass() {
    return this.status === 0 || (this.status >= 500 && this.title !== "Namespace dropped");
  }
}

/**
 * @param {string} path
 * @param {URLSearchParams | Record<string, string>} [query]
 */
export function urlOf(path, query) {
  const url = new URL(path, ROOT);
  // The server splits after decoding, so plain commas mean the same and read better.
  url.search = new URLSearchParams(query).toString().replaceAll("%2C", ",");
  return url;
}

/**
 * @param {string} namespace
 * @param {string} route Empty, or starting with a slash.
 * @param {URLSearchParams | Record<string, string>} [query]
 */
export const namespaceUrl = (namespace, route, query) => urlOf(`ns/${encodeURIComponent(namespace)}${route}`, query);

/**
 * @param {URL} url
 * @param {RequestInit} [options]
 * @throws {Problem} If the server refuses.
 */
export async function request(url, options) {
  const response = await fetch(url, { cache: "no-store", ...options });
  if (response.ok) return response;
  // A proxy's error page is no problem document.
  const refusal = await response.json().catch(() => ({}));
  throw new Problem({ title: response.statusText || "Request failed", ...refusal, status: response.status });
}

/**
 * @template T
 * @param {URL} url
 * @param {AbortSignal} [signal]
 */
export async function read(url, signal) {
  const text = await (await request(url, { signal })).text();
  signal?.throwIfAborted();
  return /** @type {T} */ (parseExactly(text));
}
