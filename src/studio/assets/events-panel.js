// The Events panel: one namespace's feed, through the filter, into the bell and the list.

import { namespaceUrl, read } from "./api.js";
import { Bell } from "./bell.js";
import { copyFollowCommand } from "./curl.js";
import { byId } from "./dom.js";
import { showElement, showVoidId } from "./element-details.js";
import { eventRow, voidsIds } from "./event-row.js";
import { FilterForm, KINDS } from "./filter.js";
import { LOOKBACK_EVENTS, RecentList } from "./recent-list.js";
import { follow } from "./stream.js";
import { Latest } from "./timing.js";

/** @import { ConnectionView } from "./connection.js" */
/** @import { Change, FeedStatus, Resync } from "./types.js" */
/** @typedef {{ event: Change | Resync, numbering: number }} Entry */

export class EventsPanel {
  #connection;
  #namespace = "";
  /** Rises whenever ids become void, so that an old row can't show the wrong element. */
  #numbering = 0;
  #following = new Latest();
  #bell = new Bell();
  #filter = new FilterForm(() => this.#follow());
  #list = new RecentList(byId("event-list"), byId("events-pause"), (/** @type {Entry} */ { event, numbering }) =>
    eventRow(event, (id) => (numbering === this.#numbering ? showElement(this.#namespace, id) : showVoidId(id))),
  );

  /** @param {ConnectionView} connection */
  constructor(connection) {
    this.#connection = connection;
    byId("bell").onclick = () => this.setOpen(Boolean(byId("events").hidden));
    byId("events-close").onclick = () => this.setOpen(false);
    byId("events").onkeydown = (event) => {
      if (event.key === "Escape") this.setOpen(false);
    };
    byId("events-clear").onclick = () => this.#clear();
    byId("events-curl").onclick = () =>
      copyFollowCommand(namespaceUrl(this.#namespace, "/changefeed", this.#filter.query));
  }

  /** @param {string} namespace */
  start(namespace) {
    this.#namespace = namespace;
    byId("bell").hidden = false;
    this.#filter.restore();
    this.#follow();
  }

  stop() {
    this.#namespace = "";
    this.#following.stop();
    this.#clear();
    this.#connection.showNothing();
    this.setOpen(false);
    byId("bell").hidden = true;
  }

  /** @param {boolean} isOpen */
  setOpen(isOpen) {
    const [panel, bell] = [byId("events"), byId("bell")];
    panel.hidden = !isOpen;
    bell.ariaExpanded = String(isOpen);
    this.#bell.acknowledge();
    (isOpen ? panel : bell).focus();
  }

  #clear() {
    this.#list.clear();
    this.#bell.reset();
  }

  #follow() {
    if (!this.#namespace) return;
    const [signal, query] = [this.#following.restart(), this.#filter.query];
    this.#clear();
    follow(
      {
        begin: () => this.#showEarlierEvents(query, signal),
        url: (since) => namespaceUrl(this.#namespace, "/changefeed", { ...query, since }),
        types: [...KINDS, "resync"],
        take: ({ type, data }) => {
          this.#add(JSON.parse(data));
          if (type === "resync") this.#bell.warn();
          else this.#bell.count();
        },
      },
      this.#connection,
      signal,
    );
  }

  /**
   * Lists what matches from just before the head, without counting it, and gives the head.
   * @param {Record<string, string>} query
   * @param {AbortSignal} signal
   */
  async #showEarlierEvents(query, signal) {
    /** @type {FeedStatus} */
    const { epoch, head, oldest, cursor } = await read(namespaceUrl(this.#namespace, "/changefeed/status"), signal);
    const range = { since: `${epoch}:${Math.max(oldest - 1, head - LOOKBACK_EVENTS)}`, limit: String(LOOKBACK_EVENTS) };
    /** @type {{ events: (Change | Resync)[] }} */
    const { events } = await read(namespaceUrl(this.#namespace, "/changefeed/events", { ...query, ...range }), signal);
    // A busy buffer may have moved on since the status. That is no gap in what the user follows.
    const isTooLate = events.some((event) => "reason" in event && event.reason === "seekOutOfRange");
    if (!isTooLate) events.filter(({ seq }) => seq <= head).forEach((event) => this.#add(event));
    return cursor;
  }

  /** @param {Change | Resync} event */
  #add(event) {
    if (voidsIds(event)) this.#numbering += 1;
    this.#list.add({ event, numbering: this.#numbering });
  }
}
