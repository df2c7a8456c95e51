// A live view whose updates come in batches, and only while the ids that it was asked with hold.
//
// A view's stream doesn't say that ids became void: after a trim, a query for vertex 7 just goes on
// with the new vertex 7. So a batch is held back until the server has vouched for the ids.

import { asProblem, clientWith, statusAfter } from "../api.js";
import { pause } from "../timing.js";

/** @import { Item, Question, Status, Update } from "./types.js" */

const BATCH_MILLISECONDS = 100;
const RETRY_MILLISECONDS = 1000;

/**
 * @typedef {object} Listener
 * @property {(update: Update, idsFrom: string) => void} onUpdate Gets the position of its ids.
 * @property {(status: Status, retry: () => void) => void} onStatus
 * @property {() => void} onVoid The view is closed by then.
 */

export class CheckedView {
  #closing = new AbortController();
  #graph;
  #view;
  #namesIds;
  #idsFrom;
  #listener;
  /** @type {{ reset: boolean, seq: number, changes: Map<number, Item | undefined> } | undefined} */
  #waiting;
  #isDelivering = false;
  /** @type {Status | undefined} */
  #told;

  /**
   * @param {string} namespace
   * @param {Question & { namesIds: boolean, idsFrom: string }} question `idsFrom` is the position of
   *   the ids that the caller holds, or empty if it holds none.
   * @param {Listener} listener
   */
  constructor(namespace, { query, params, namesIds, idsFrom }, listener) {
    this.#namesIds = namesIds;
    this.#idsFrom = idsFrom;
    this.#listener = listener;
    // A client of its own, since a shared view may hold a result with ids that are void by now.
    this.#graph = clientWith().namespace(namespace);
    this.#view = this.#graph.view(query, params);
    const endings = [this.#view.onUpdate((update) => this.#gather(update)), this.#view.subscribe(() => this.#tell())];
    this.#closing.signal.onabort = () => endings.forEach((end) => end());
    listener.onStatus({ state: "connecting" }, () => {});
  }

  close() {
    this.#closing.abort();
  }

  /** @param {Status} [status] */
  #tell(status = this.#view.status) {
    if (status === this.#told || this.#closing.signal.aborted) return;
    this.#told = status;
    this.#listener.onStatus(status, () => this.#view.retry());
  }

  /** @param {{ reset?: boolean, put: Item[], remove: number[], seq: number }} update */
  #gather({ reset = false, put, remove, seq }) {
    if (reset || !this.#waiting) this.#waiting = { reset, seq, changes: new Map() };
    this.#waiting.seq = seq;
    for (const id of remove) this.#waiting.changes.set(id, undefined);
    for (const item of put) this.#waiting.changes.set(item.id, item);
    if (!this.#isDelivering) this.#deliver();
  }

  async #deliver() {
    const { signal } = this.#closing;
    this.#isDelivering = true;
    while (this.#waiting && !signal.aborted) {
      const { reset, seq, changes } = this.#waiting;
      this.#waiting = undefined;
      // A reset is checked for any query, since the caller matches it to what it has by id.
      const isVouchedFor = this.#idsFrom !== "" && (reset || this.#namesIds);
      // The first check only learns the epoch, without which the position would fit any history.
      if (isVouchedFor || !this.#idsFrom) await this.#check();
      if (!isVouchedFor) this.#idsFrom = this.#idsFrom.replace(/\d+$/, String(seq));
      if (signal.aborted) return;
      const put = [...changes.values()].filter((item) => item !== undefined);
      const remove = [...changes.keys()].filter((id) => !changes.get(id));
      this.#listener.onUpdate({ reset, put, remove }, this.#idsFrom);
      await pause(BATCH_MILLISECONDS, signal);
    }
    this.#isDelivering = false;
  }

  /** Ends once the ids are known to hold, or the view is closed. */
  async #check() {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      try {
        const { cursor } = await this.#graph.request("GET", "/vertex/count", {
          idsFrom: this.#idsFrom || undefined,
          signal,
        });
        this.#idsFrom = cursor;
        return this.#tell();
      } catch (error) {
        if (signal.aborted) return;
        const problem = asProblem(error);
        // A position that the server can't read, as from a mangled link, vouches for nothing either.
        if (problem.status === 412 || problem.status === 400) {
          this.close();
          return this.#listener.onVoid();
        }
        this.#tell(statusAfter(problem));
        await pause(RETRY_MILLISECONDS, signal);
      }
    }
  }
}
