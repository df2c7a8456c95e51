// The table of a feed's subscribers.

import { byId, fill, make, setText } from "./dom.js";
import { describeFilter } from "./filter.js";
import { counted, exact } from "./format.js";

/** @import { FeedStatus, Subscriber } from "./types.js" */

const MOST_ROWS = 50;

/** @param {FeedStatus | undefined} status */
export function showSubscribers(status) {
  const slowestFirst = (status?.subscribers ?? []).toSorted((a, b) => b.lag - a.lag || a.id - b.id);
  const slowest = slowestFirst[0];
  setText(byId("subscriber-count"), status ? exact(status.subscriberCount) : "–");
  setText(byId("worst-lag"), !slowest ? "" : slowest.lag ? `up to ${exact(slowest.lag)} behind` : "all caught up");
  byId("subscribers").hidden = !slowest;
  fill(byId("subscriber-rows"), ...slowestFirst.slice(0, MOST_ROWS).map(row));
  setText(byId("subscribers-note"), note(status));
}

/** @param {FeedStatus | undefined} status */
function note(status) {
  if (!status) return "Waiting for the feed.";
  if (!status.subscribers) return "Only an admin sees who subscribes.";
  const count = status.subscribers.length;
  if (count > MOST_ROWS) return `The ${MOST_ROWS} furthest behind, of ${counted(count, "subscriber")}.`;
  return count === 0 ? "Nobody is subscribed." : "";
}

/** @param {Subscriber} subscriber */
function row({ id, keyLabel, filter, lag, overflows }) {
  const description = describeFilter(filter);
  /** @param {number} number */
  const figure = (number) => make("td", { className: number > 0 ? "number behind" : "number" }, exact(number));
  return make(
    "tr",
    {},
    make("td", {}, make("bdi", {}, keyLabel ?? "anonymous"), " ", make("span", { className: "muted" }, `#${id}`)),
    make("td", {}, description ? make("code", {}, description) : make("span", { className: "muted" }, "all events")),
    figure(lag),
    figure(overflows),
  );
}
