// The state of a stream: a pill that is always there, and a notice while something is wrong.

import { byId, fill, make, setText } from "./dom.js";

/** @import { Problem } from "./api.js" */

export class ConnectionView {
  #pill;
  #notice;
  #onUnauthorized;
  #title = make("strong");
  #detail = make("span");
  #retry = make("button");

  /**
   * @param {"feed" | "audit"} name
   * @param {() => void} onUnauthorized
   */
  constructor(name, onUnauthorized) {
    this.#pill = byId(`${name}-state`);
    this.#notice = byId(`${name}-notice`);
    this.#onUnauthorized = onUnauthorized;
    fill(this.#notice, make("p", { role: "alert" }, this.#title, " ", this.#detail), this.#retry);
  }

  showNothing() {
    this.#show("", "");
  }

  showConnecting() {
    this.#show("connecting", "Connecting");
  }

  showLive() {
    this.#show("live", "Live");
  }

  /**
   * @param {Problem} problem
   * @param {() => void} retry
   */
  showProblem(problem, retry) {
    if (problem.status === 401) return this.#onUnauthorized();
    if (problem.mayPass) this.#show("retrying", "Reconnecting");
    else this.#show("stopped", "Stopped");
    setText(this.#title, problem.status ? `${problem.status} ${problem.title}` : problem.title);
    setText(this.#detail, problem.detail);
    setText(this.#retry, problem.mayPass ? "Retry now" : "Try again");
    this.#retry.onclick = retry;
  }

  /**
   * @param {"" | "connecting" | "live" | "retrying" | "stopped"} state
   * @param {string} text
   */
  #show(state, text) {
    this.#pill.dataset.state = this.#notice.dataset.state = state;
    setText(this.#pill, text);
    this.#notice.hidden = state !== "retrying" && state !== "stopped";
  }
}
