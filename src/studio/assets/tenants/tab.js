// The Tenants tab. It polls the list of namespaces, which loads none of them.

import { asProblem, readNamespaces, statusAfter } from "../api.js";
import { byId, setText } from "../dom.js";
import { timeNow } from "../format.js";
import { Latest, poll } from "../timing.js";
import { showLeaders } from "./leaders.js";
import { TenantTable } from "./table.js";

/** @import { ConnectionView } from "../connection.js" */
/** @import { Namespace } from "../types.js" */

const LEAST_POLL_MILLISECONDS = 2000;
/** A long list costs the server more, so it is read less often. */
const POLL_MILLISECONDS_PER_NAMESPACE = 1;

export class TenantsTab {
  #connection;
  #polling = new Latest();
  #table = new TenantTable();
  #count = 0;

  /** @param {ConnectionView} connection */
  constructor(connection) {
    this.#connection = connection;
  }

  start() {
    this.stop();
    this.#table.begin();
    this.#connection.show({ state: "connecting" });
    this.#poll();
  }

  stop() {
    this.#polling.stop();
    this.#connection.showNothing();
    this.#show(undefined);
    this.#table.clear();
  }

  #poll() {
    const signal = this.#polling.restart();
    const interval = () => Math.max(LEAST_POLL_MILLISECONDS, this.#count * POLL_MILLISECONDS_PER_NAMESPACE);
    poll(interval, signal, async () => {
      try {
        const namespaces = await readNamespaces(signal);
        if (signal.aborted) return;
        this.#show(namespaces);
        this.#connection.show({ state: "live" });
      } catch (error) {
        if (signal.aborted) return;
        const problem = asProblem(error);
        if (!problem.mayPass) this.#show(undefined);
        this.#connection.show(statusAfter(problem), () => this.#poll());
      }
    });
  }

  /** @param {Namespace[] | undefined} namespaces */
  #show(namespaces) {
    this.#count = namespaces?.length ?? 0;
    setText(byId("tenants-read"), namespaces ? `as of ${timeNow()}` : "");
    showLeaders(namespaces);
    this.#table.show(namespaces);
  }
}
