// Puts the parts together, and starts and stops them as the user signs in and moves around.

import { Problem } from "./api.js";
import { AuditView } from "./audit-view.js";
import { ConnectionView } from "./connection.js";
import { closeDialog, toast } from "./dialog.js";
import { byId } from "./dom.js";
import { EventsPanel } from "./events-panel.js";
import { NamespacePicker } from "./namespace-picker.js";
import { Overview } from "./overview.js";
import { recall, remember } from "./place.js";
import { admit, signOut } from "./session.js";

const VIEWS = ["overview", "audit"];

const askToSignIn = () => enter("The server asks you to sign in again.");
const events = new EventsPanel(new ConnectionView("feed", askToSignIn));
const audit = new AuditView(new ConnectionView("audit", askToSignIn));
const overview = new Overview(() => events.setOpen(true));
const namespaces = new NamespacePicker(showNamespace);

/** @param {string} name Empty if the credential has none. */
function showNamespace(name) {
  byId("no-namespace").hidden = name !== "";
  for (const part of [events, overview]) {
    if (name) part.start(name);
    else part.stop();
  }
}

function showView() {
  const shown = recall("view") === "audit" ? "audit" : "overview";
  for (const view of VIEWS) {
    byId(view).hidden = view !== shown;
    byId(`${view}-tab`).ariaCurrent = view === shown ? "page" : null;
  }
  if (shown === "audit") audit.start();
  else audit.stop();
}

/**
 * Starts afresh, with nothing left of what an earlier credential could see.
 * @param {string} [reason] Shown if a sign-in is needed.
 */
async function enter(reason = "") {
  byId("app").hidden = true;
  closeDialog();
  for (const part of [namespaces, events, overview, audit]) part.stop();
  await admit(reason);
  byId("app").hidden = false;
  namespaces.start();
  showView();
}

for (const view of VIEWS) {
  byId(`${view}-tab`).onclick = () => {
    remember("view", view === "overview" ? "" : view);
    showView();
    const isCovered = !byId("views").checkVisibility();
    if (isCovered) events.setOpen(false);
  };
}
byId("sign-out").onclick = () =>
  signOut().then(
    () => enter(),
    (error) => toast(`Not signed out. ${Problem.from(error).message}`),
  );
addEventListener("hashchange", () => enter());
enter();
