// The audit tab. It holds its stream only while it is shown, since a browser has few connections.

import { Problem, read, urlOf } from "./api.js";
import { copyFollowCommand, writeCommand } from "./curl.js";
import { factList, jsonBlock, showDialog } from "./dialog.js";
import { byId, fill, make, setOptions, setText, typed } from "./dom.js";
import { stamp } from "./event-row.js";
import { parseExactly } from "./format.js";
import { recall, remember } from "./place.js";
import { LOOKBACK_EVENTS, RecentList } from "./recent-list.js";
import { follow } from "./stream.js";
import { Latest } from "./timing.js";

/** @import { ConnectionView } from "./connection.js" */
/** @import { AuditEvent, Profiles } from "./types.js" */

const NO_PROFILE = { status: 403, title: "Forbidden", detail: "This credential has no audit profile." };
const EXAMPLE_EVENTS = [{ event_type: "sr_ingested", sr_id: "report-1" }];
const PREVIEW_CHARACTERS = 200;

export class AuditView {
  #connection;
  #following = new Latest();
  #picker = typed("profile", HTMLSelectElement);
  #list = new RecentList(byId("audit-list"), byId("audit-pause"), auditRow);

  /** @param {ConnectionView} connection */
  constructor(connection) {
    this.#connection = connection;
    this.#picker.onchange = () => {
      remember("profile", this.#picker.value);
      this.start();
    };
    byId("audit-curl").onclick = () => copyFollowCommand(this.#feedUrl());
  }

  start() {
    const signal = this.#following.restart();
    this.#list.clear();
    follow(
      {
        begin: () => this.#chooseProfile(signal),
        url: (cursor) => this.#feedUrl({ since_seq: cursor }),
        types: ["message"],
        take: ({ data }) => this.#list.add(data),
      },
      this.#connection,
      signal,
    );
  }

  stop() {
    this.#following.stop();
    this.#list.clear();
    setOptions(this.#picker, [], "");
    setText(byId("audit-lanes"), "");
    setText(byId("audit-command"), "");
  }

  /** @param {Record<string, string>} [position] */
  #feedUrl(position) {
    return urlOf("api/v1/feed", { agent_profile: this.#picker.value, ...position });
  }

  /**
   * Fills the picker, and gives the cursor to replay from.
   * @param {AbortSignal} signal
   */
  async #chooseProfile(signal) {
    /** @type {Profiles} */
    const { profiles, head, default: usual } = await read(urlOf("api/v1/profiles"), signal);
    /** @param {string | undefined} wanted */
    const named = (wanted) => profiles.find(({ name }) => name === wanted);
    const profile = named(recall("profile")) ?? named(usual) ?? profiles[0];
    if (!profile) throw new Problem(NO_PROFILE);
    setOptions(
      this.#picker,
      profiles.map(({ name }) => name),
      profile.name,
    );
    const lanes = profile.reads.map(({ label }) => make("bdi", { className: "tag" }, label));
    fill(byId("audit-lanes"), lanes.length > 0 ? "Lanes" : "This profile reads no lane.", ...lanes);
    const appendUrl = urlOf("api/v1/audit", { agent_profile: profile.name });
    setText(byId("audit-command"), writeCommand("POST", appendUrl, EXAMPLE_EVENTS));
    this.#list.clear();
    return String(Math.max(0, head - LOOKBACK_EVENTS));
  }
}

/** @param {string} json */
function auditRow(json) {
  const event = /** @type {AuditEvent} */ (parseExactly(json));
  const subject = make(
    "span",
    { className: "subject" },
    event.sr_id !== undefined && make("strong", {}, make("bdi", {}, event.sr_id)),
    make("bdi", { className: "tag" }, event.lane),
    event.actor_profile !== undefined &&
      make("span", { className: "muted" }, "by ", make("bdi", {}, event.actor_profile)),
    event.details !== undefined &&
      make("bdi", { className: "key" }, JSON.stringify(event.details).slice(0, PREVIEW_CHARACTERS)),
  );
  const type = make("bdi", { className: "kind set" }, event.event_type);
  const onclick = () => showAuditEvent(event);
  return make(
    "li",
    {},
    make("button", { className: "row", onclick }, type, stamp(event.seq, event.timestamp), subject),
  );
}

/** @param {AuditEvent} event */
function showAuditEvent({ details, ...fields }) {
  showDialog(
    `Audit event ${fields.seq}`,
    factList(Object.entries(fields).map(([name, value]) => [name, String(value)])),
    ...(details === undefined ? [] : [make("h3", {}, "Details"), jsonBlock(details)]),
  );
}
