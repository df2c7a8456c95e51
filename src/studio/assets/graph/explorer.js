// The Graph tab of one namespace: it opens the view that the user asks for, and puts it on the stage.

import { server, statusAfter } from "../api.js";
import { ConnectionView } from "../connection.js";
import { fill, make, setText } from "../dom.js";
import { exact } from "../format.js";
import { stringifyJson } from "../lib/index.js";
import { CheckedView } from "./checked-view.js";
import { showCode } from "./code.js";
import { demoButton } from "./demo-bar.js";
import { namesIds, parseParams, withNeighbours } from "./queries.js";
import { QueryForm } from "./query-form.js";
import { MOST_EXPANDED, recallRequest, rememberRequest } from "./request.js";
import { Stage } from "./stage.js";
import { StartScreen } from "./start-screen.js";

/** @import { Request } from "./request.js" */
/** @import { Status, Update } from "./types.js" */

const MOST_ELEMENTS = 250_000;
const VOID = "Ids are void: the graph was trimmed, cleared or loaded.";

export class Explorer {
  #namespace;
  #request;
  #stage;
  #startScreen;
  #connection;
  /** @type {CheckedView | undefined} Closed but kept while the page is hidden. */
  #view;
  #form = new QueryForm((query, params) => this.#run(query, params));
  #note = make("p", { className: "graph-note", role: "status" });
  #undo = make("button", { onclick: () => this.#expand(this.#request.expanded.slice(0, -1)) }, "Undo expansion");
  #toolbar = make("div", { className: "graph-toolbar" });

  /**
   * @param {string} namespace
   * @param {() => void} onUnauthorized
   * @param {AbortSignal} signal Ends it for good.
   */
  constructor(namespace, onUnauthorized, signal) {
    this.#namespace = namespace;
    this.#request = recallRequest(namespace);
    this.#stage = new Stage(
      this.#namespace,
      { onToggle: (id) => this.#toggle(id), onVoid: () => this.#dropIds() },
      signal,
    );
    this.#startScreen = new StartScreen(server.namespace(namespace), {
      onAsk: ({ query, params }, idsFrom) =>
        this.#run(query, Object.keys(params).length > 0 ? stringifyJson(params) : "", idsFrom),
      onProblem: (problem, retry) =>
        problem ? this.#showStatus(statusAfter(problem), retry) : this.#connection.showNothing(),
      demoOffer: () => demoButton((message) => setText(this.#note, message)),
    });
    const pill = make("span", { id: "graph-state", className: "state", role: "status" });
    const notice = make("div", { id: "graph-notice", className: "notice", hidden: true });
    this.#connection = new ConnectionView(pill, notice, onUnauthorized);
    const actions = make(
      "div",
      { className: "actions" },
      this.#undo,
      make("button", { onclick: () => this.#run("", "") }, "Start over"),
      make("button", { onclick: () => showCode(namespace, this.#question()) }, "Copy as code"),
    );
    fill(this.#toolbar, this.#stage.switcher, pill, this.#stage.size, actions);
    const parts = [
      this.#form.element,
      this.#toolbar,
      notice,
      this.#note,
      this.#startScreen.element,
      this.#stage.element,
    ];
    this.element = make("div", { className: "card graph-explorer" }, ...parts);

    document.addEventListener("visibilitychange", () => this.#followVisibility(), { signal });
    signal.addEventListener("abort", () => this.#close());
    this.#begin();
  }

  /** Whether it shows what the place says. */
  get isAtPlace() {
    return JSON.stringify(this.#request) === JSON.stringify(recallRequest(this.#namespace)) && this.#stage.isAtPlace;
  }

  /**
   * @param {string} query
   * @param {string} params
   */
  #run(query, params, idsFrom = "") {
    this.#change({ query: query.trim() && query, params: params.trim(), expanded: [], idsFrom });
    this.#begin();
  }

  /** @param {Partial<Request>} change */
  #change(change) {
    this.#request = { ...this.#request, ...change };
    rememberRequest(this.#namespace, this.#request);
    this.#showExpanded();
  }

  #showExpanded() {
    const { expanded } = this.#request;
    if (expanded.length === 0 && document.activeElement === this.#undo) this.#toolbar.querySelector("button")?.focus();
    this.#undo.hidden = expanded.length === 0;
    this.#stage.showExpanded(expanded);
  }

  #question() {
    const { query, params, expanded } = this.#request;
    return withNeighbours({ query, params: parseParams(params) }, expanded);
  }

  #begin() {
    const { query, params, idsFrom } = this.#request;
    this.#close();
    this.#form.show(query, params);
    if (!query) return this.#startScreen.show();
    try {
      parseParams(params);
    } catch (error) {
      return this.#form.refuseParams(/** @type {SyntaxError} */ (error).message);
    }
    this.#toolbar.hidden = this.#stage.element.hidden = false;
    this.#stage.idsFrom = idsFrom;
    this.#showExpanded();
    this.#open();
  }

  /** Leaves only the form. */
  #close(note = "") {
    this.#view?.close();
    this.#view = undefined;
    this.#stage.clear();
    this.#startScreen.hide();
    this.#connection.showNothing();
    this.#toolbar.hidden = this.#stage.element.hidden = true;
    setText(this.#note, note);
  }

  /** What is on the stage stays until the new view's result takes its place. */
  #open() {
    const question = this.#question();
    this.#view?.close();
    this.#view = new CheckedView(
      this.#namespace,
      { ...question, namesIds: namesIds(question.query), idsFrom: this.#stage.idsFrom },
      {
        onUpdate: (update, idsFrom) => this.#apply(update, idsFrom),
        onStatus: (status, retry) => this.#showStatus(status, retry),
        onVoid: () => this.#dropIds(),
      },
    );
    if (document.hidden) this.#view.close();
  }

  /** A hidden page does no work, and leaves its connections to the other tabs. */
  #followVisibility() {
    if (!this.#view) return;
    if (document.hidden) {
      this.#view.close();
      this.#stage.inspector.suspend();
    } else {
      this.#open();
      this.#stage.inspector.resume(this.#stage.idsFrom);
    }
  }

  /**
   * @param {Update} update
   * @param {string} idsFrom
   */
  #apply(update, idsFrom) {
    const { contents } = this.#stage;
    this.#stage.idsFrom = idsFrom;
    // On a phone the stage is below the form, out of sight.
    const isFirst = !contents.isLoaded;
    contents.apply(update);
    if (isFirst) this.#stage.element.scrollIntoView({ block: "nearest" });
    if (contents.items.size > MOST_ELEMENTS) {
      return this.#close(
        `This view has over ${exact(MOST_ELEMENTS)} elements, which is more than Studio holds. Narrow the query.`,
      );
    }
    if (!this.#request.idsFrom && namesIds(this.#request.query)) this.#change({ idsFrom });
    // An expanded vertex is in the view for as long as it exists.
    const expanded = this.#request.expanded.filter((id) => contents.items.has(id));
    if (expanded.length < this.#request.expanded.length) this.#change({ expanded });
  }

  /**
   * @param {Status} status
   * @param {() => void} retry
   */
  #showStatus(status, retry) {
    const { problem } = status;
    const { query, expanded } = this.#request;
    const isRefused = problem?.title === "Invalid query" || problem?.title === "View too large";
    if (isRefused && expanded.length > 0) {
      this.#expand(expanded.slice(0, -1));
      setText(
        this.#note,
        `The neighbours can't be added to this view. ${problem.detail.replace(/^At line \d+, column \d+: /, "")}`,
      );
    } else if (problem?.title === "Invalid query") {
      this.#close();
      this.#form.refuseQuery(problem, query);
    } else if (problem?.status === 409) {
      this.#close();
      this.#startScreen.show();
    } else {
      this.#connection.show(status, retry);
      if (status.state === "live") this.#stage.inspector.retry();
    }
  }

  /** @param {number} id */
  #toggle(id) {
    const { expanded } = this.#request;
    if (expanded.includes(id)) this.#expand(expanded.filter((other) => other !== id));
    else if (expanded.length < MOST_EXPANDED) this.#expand([...expanded, id]);
    else setText(this.#note, `At most ${MOST_EXPANDED} vertices can be expanded. Collapse one first.`);
  }

  /** @param {number[]} expanded */
  #expand(expanded) {
    const hasIds = expanded.length > 0 || namesIds(this.#request.query);
    setText(this.#note, "");
    this.#change({ expanded, idsFrom: hasIds ? this.#stage.idsFrom : "" });
    this.#open();
  }

  #dropIds() {
    const wasUsingIds = this.#request.expanded.length > 0 || this.#stage.inspector.id !== undefined;
    if (namesIds(this.#request.query)) {
      return this.#close(`${VOID} The ids in this query may now mean other elements. Run it again to see those.`);
    }
    this.#change({ expanded: [], idsFrom: "" });
    this.#stage.clear();
    this.#open();
    if (wasUsingIds) setText(this.#note, `${VOID} So the selection and the expansions were dropped.`);
  }
}
