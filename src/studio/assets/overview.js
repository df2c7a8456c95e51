// The overview of one namespace. It polls, so it takes no subscriber slot and ignores the filter.

import { namespaceUrl, read } from "./api.js";
import { byId, setText } from "./dom.js";
import { counted, exact } from "./format.js";
import { RateChart } from "./rate-chart.js";
import { showSubscribers } from "./subscribers.js";
import { Latest, poll } from "./timing.js";
import { hideWelcome, showWelcome } from "./welcome.js";

/** @import { FeedStatus, Namespace } from "./types.js" */

const POLL_MILLISECONDS = 1000;

export class Overview {
  #polling = new Latest();
  #chart = new RateChart();
  #onFirstEvent;

  /** @param {() => void} onFirstEvent */
  constructor(onFirstEvent) {
    this.#onFirstEvent = onFirstEvent;
  }

  /** @param {string} name */
  start(name) {
    this.stop();
    const signal = this.#polling.restart();
    poll(POLL_MILLISECONDS, signal, async () => {
      /** @type {Promise<[FeedStatus, Namespace]>} */
      const reading = Promise.all([
        read(namespaceUrl(name, "/changefeed/status"), signal),
        read(namespaceUrl(name, ""), signal),
      ]);
      // The stream meets the same trouble, and its notice explains it.
      const answers = await reading.catch(() => undefined);
      if (signal.aborted) return;
      byId("overview").classList.toggle("stale", !answers);
      if (answers) this.#show(...answers);
      else hideWelcome();
    });
  }

  stop() {
    this.#polling.stop();
    this.#chart.clear();
    hideWelcome();
    showFigures({ head: "–", epoch: "", window: "–", "window-range": "", vertices: "–", edges: "" });
    showSubscribers(undefined);
  }

  /**
   * @param {FeedStatus} status
   * @param {Namespace} namespace
   */
  #show(status, namespace) {
    const { head, oldest, epoch } = status;
    const isExternal = namespace.source === "external";
    showFigures({
      head: exact(head),
      epoch: `epoch ${epoch.slice(0, 8)}`,
      window: exact(head - oldest + 1),
      "window-range": oldest > head ? "nothing to replay" : `from seq ${exact(oldest)}`,
      vertices: isExternal ? "–" : exact(namespace.vertexCount),
      edges: isExternal ? "kept by the host" : `and ${counted(namespace.edgeCount, "edge")}`,
    });
    this.#chart.add(status);
    showSubscribers(status);
    if (head === 0 && status.enabled) showWelcome(namespace, this.#onFirstEvent);
    else hideWelcome();
  }
}

/** @param {Record<string, string>} figures By the id of their element. */
function showFigures(figures) {
  for (const [id, text] of Object.entries(figures)) setText(byId(id), text);
}
