// The state of a stream: a pill that is always there, and a notice while something is wrong.

import { asProblem, awaitsCopy, statusAfter } from "./api.js";
import { fill, make, setText } from "./dom.js";
import { isAway } from "./visibility.js";

/** @import { Problem, Status } from "./lib/index.js" */

const RECHECK_MILLISECONDS = 3000;
/** As often as the overview asks, so that the two agree on when a copy is whole. */
const COPY_RECHECK_MILLISECONDS = 1000;
const NAMES = {
  connecting: "Connecting",
  live: "Live",
  waiting: "Waiting",
  reconnecting: "Reconnecting",
  stopped: "Stopped",
};
const WAITING = { title: "Waiting for the first copy", detail: "This goes on by itself once the tables are copied." };

/**
 * Whether it lasts until an admin makes the namespace again, or widens the credential's scope.
 * @param {Problem} problem
 */
const mayBePutRight = ({ status, title }) => status === 403 || status === 404 || title === "Namespace dropped";

export class ConnectionView {
  #pill;
  #notice;
  #onUnauthorized;
  #title = make("strong");
  #detail = make("span");
  #button = make("button", { onclick: () => this.#retry?.() });
  /** @type {(() => void) | undefined} Set while something is wrong. */
  #retry;
  #timer = 0;
  #isRechecking = false;

  /**
   * @param {HTMLElement} pill
   * @param {HTMLElement} notice
   * @param {() => void} onUnauthorized
   */
  constructor(pill, notice, onUnauthorized) {
    this.#pill = pill;
    this.#notice = notice;
    this.#onUnauthorized = onUnauthorized;
    fill(notice, make("p", { role: "alert" }, this.#title, " ", this.#detail), this.#button);
  }

  showNothing() {
    this.#forgetRetry();
    this.#draw("");
  }

  /**
   * @param {Status} status
   * @param {() => void} [retry]
   */
  show({ state, problem }, retry) {
    // The notice stays during a recheck, so that it neither blinks nor is read aloud again.
    if (this.#isRechecking && state === "connecting") return;
    this.#forgetRetry();
    if (!problem) return this.#draw(state);
    if (problem.status === 401) return this.#onUnauthorized();
    this.#retry = retry;
    document.addEventListener("visibilitychange", this.#recheck);
    if (mayBePutRight(problem)) this.#recheckSoon();
    // A hidden tab closed the stream itself.
    if (isAway() && problem.status === 0) this.#draw("connecting");
    else if (awaitsCopy(problem)) this.#draw("waiting", WAITING);
    else this.#draw(state, problem);
  }

  /**
   * Makes the requests that must come before a stream, and shows their problems as the stream's.
   * @template T
   * @param {() => Promise<T>} work Repeated until it succeeds.
   * @param {AbortSignal} signal
   * @param {(result: T) => void} proceed Not called once the signal has aborted.
   */
  prepare(work, signal, proceed) {
    let isTrying = false;
    const attempt = async () => {
      if (isTrying || signal.aborted) return;
      isTrying = true;
      try {
        const result = await work();
        if (!signal.aborted) proceed(result);
      } catch (error) {
        if (signal.aborted) return;
        const problem = asProblem(error);
        this.show(statusAfter(problem), attempt);
        if (problem.mayPass) this.#recheckSoon(awaitsCopy(problem) ? COPY_RECHECK_MILLISECONDS : undefined);
        isTrying = false;
      }
    };
    this.#forgetRetry();
    this.#draw("connecting");
    attempt();
  }

  #recheck = () => {
    if (document.hidden) return;
    this.#isRechecking = true;
    this.#retry?.();
  };

  #recheckSoon(milliseconds = RECHECK_MILLISECONDS) {
    this.#timer = setTimeout(this.#recheck, milliseconds);
  }

  #forgetRetry() {
    clearTimeout(this.#timer);
    document.removeEventListener("visibilitychange", this.#recheck);
    this.#retry = undefined;
    this.#isRechecking = false;
  }

  /**
   * @param {keyof typeof NAMES | ""} state
   * @param {Partial<Problem>} [problem]
   */
  #draw(state, problem) {
    this.#pill.dataset.state = this.#notice.dataset.state = state;
    setText(this.#pill, state && NAMES[state]);
    this.#notice.hidden = !problem;
    setText(this.#title, problem?.status ? `${problem.status} ${problem.title}` : (problem?.title ?? ""));
    // A browser's own words for a failed request, such as "Failed to fetch", tell nothing.
    setText(this.#detail, problem?.cause instanceof TypeError ? "Studio keeps trying." : (problem?.detail ?? ""));
    setText(this.#button, state === "stopped" ? "Try again" : "Retry now");
  }
}
