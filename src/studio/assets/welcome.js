// What a namespace shows before its first event.

import { Problem, namespaceUrl, request } from "./api.js";
import { writeCommand } from "./curl.js";
import { byId, setText, typed } from "./dom.js";
import { canWrite, keyHeader } from "./session.js";

/** @import { Namespace } from "./types.js" */

const VERTEX = { label: "person", properties: { name: "Ada" } };
const EXTERNAL_EVENTS = [{ kind: "vertexCreated", element: "vertex", id: 1, label: "person" }];

export function hideWelcome() {
  byId("welcome").hidden = true;
  setText(byId("welcome-error"), "");
}

/**
 * @param {Namespace} namespace
 * @param {() => void} onFirstEvent
 */
export function showWelcome({ name, source }, onFirstEvent) {
  const [button, url] = [typed("first-event", HTMLButtonElement), namespaceUrl(name, "/vertex")];
  // An external namespace mirrors its host's graph, so a made-up event there would be a false one.
  const isExternal = source === "external";
  const command = isExternal
    ? writeCommand("POST", namespaceUrl(name, "/changefeed"), EXTERNAL_EVENTS)
    : writeCommand("PUT", url, VERTEX);
  const hint = isExternal
    ? "This namespace's events come from a host, which publishes them like this:"
    : canWrite()
      ? "Or from a shell:"
      : "This page can only read. Create the first event from a shell, with a key that writes:";
  setText(byId("welcome-hint"), hint);
  setText(byId("welcome-command"), command);
  byId("welcome").hidden = false;
  button.hidden = isExternal || !canWrite();
  button.onclick = async () => {
    button.disabled = true;
    try {
      await request(url, { method: "PUT", headers: keyHeader(), body: JSON.stringify(VERTEX) });
      hideWelcome();
      onFirstEvent();
    } catch (error) {
      setText(byId("welcome-error"), Problem.from(error).message);
    } finally {
      button.disabled = false;
    }
  };
}
