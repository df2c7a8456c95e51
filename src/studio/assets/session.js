// Who the user is, and the sign-in form.

import { Problem, read, request, urlOf } from "./api.js";
import { byId, setText, typed } from "./dom.js";

/** @import { Identity } from "./types.js" */

const SESSION = urlOf("session");

/** @type {Identity} */
let identity = { authentication: false };
/** The cookie only reads, so a write needs this. It is never stored, and a reload forgets it. */
let heldKey = "";

export const needsKey = () => identity.authentication;

export const canWrite = () => !needsKey() || (heldKey !== "" && identity.access !== "read");

/** @returns {Record<string, string>} */
export const keyHeader = () => (heldKey ? { "X-Api-Key": heldKey } : {});

/**
 * Resolves once the server admits the user, after a sign-in if it asks for one.
 * @param {string} reason Why a sign-in is needed, if that would come as a surprise.
 */
export async function admit(reason) {
  try {
    identity = await read(SESSION);
  } catch (error) {
    const problem = Problem.from(error);
    identity = await signIn(problem.status === 401 ? reason : problem.message);
  }
  byId("account").hidden = !needsKey();
  setText(byId("account-label"), identity.label ?? "");
}

export async function signOut() {
  heldKey = "";
  await request(SESSION, { method: "DELETE" }).catch((error) => {
    // A 401 means that the session has ended already, as when another tab signed out first.
    if (Problem.from(error).status !== 401) throw error;
  });
}

/**
 * @param {string} message
 * @returns {Promise<Identity>}
 */
function signIn(message) {
  const [screen, errorLine, input] = [byId("sign-in"), byId("sign-in-error"), typed("key", HTMLInputElement)];
  heldKey = "";
  setText(errorLine, message);
  screen.hidden = false;
  input.focus();
  return new Promise((resolve) => {
    byId("sign-in-form").onsubmit = async (event) => {
      event.preventDefault();
      try {
        resolve(await startSession(input.value.trim()));
        screen.hidden = true;
        input.value = "";
      } catch (error) {
        setText(errorLine, Problem.from(error).message);
        input.select();
      }
    };
  });
}

/**
 * @param {string} key
 * @returns {Promise<Identity>}
 */
async function startSession(key) {
  // A header holds bytes, and the server reads them as UTF-8.
  const bytes = Array.from(new TextEncoder().encode(key), (byte) => String.fromCharCode(byte)).join("");
  await request(SESSION, { method: "POST", headers: { "X-Api-Key": bytes } });
  try {
    const signedIn = await read(SESSION);
    heldKey = bytes;
    return /** @type {Identity} */ (signedIn);
  } catch (error) {
    const problem = Problem.from(error);
    if (problem.status !== 401) throw problem;
    throw new Problem({ ...problem, detail: "The key is right, but the browser didn't keep the cookie." });
  }
}
