// Requests to the server, and pages that keep themselves up to date.

import { parameters, problem } from "./ui.js";

const REFRESH_MS = 2000;
/** A page that refreshes itself must soon say that it has stopped. An erasure or an export may take longer. */
const [READ_TIMEOUT_MS, POST_TIMEOUT_MS] = [8000, 60000];
const KEY_ITEM = "callmem.key";

/** Makes this tab send a key of its own, or with `null` the one that the browser asked for. */
export function useKey(key) {
  sessionStorage.clear();
  if (key) sessionStorage.setItem(KEY_ITEM, key);
}

export const hasOwnKey = () => sessionStorage.getItem(KEY_ITEM) != null;

async function send(path, query, signal, body, key = sessionStorage.getItem(KEY_ITEM)) {
  // A page opened with a key in its address may not repeat that in a request.
  const url = new URL(`${path}?${parameters(query)}`, location.origin + location.pathname);
  const headers = {
    ...(key && { authorization: `Bearer ${key}` }),
    ...(body && { "content-type": "application/json" }),
  };
  const timeout = AbortSignal.timeout(body ? POST_TIMEOUT_MS : READ_TIMEOUT_MS);
  const options = {
    method: body ? "POST" : "GET",
    headers,
    body: body && JSON.stringify(body),
    signal: AbortSignal.any([signal, timeout]),
  };
  const fail = () => {
    throw new Error("The server does not answer.");
  };
  const response = await fetch(url, options).catch(fail);
  if (response.ok) return response.status === 204 ? null : response.json().catch(fail);
  const { code, message } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(message ?? `The server answered with status ${response.status}.`), { code });
}

/** The visitor's tenant and scopes, with the key in use or with another. */
export const readSession = (signal, key) => send("session", {}, signal, undefined, key);

/** Reads the server's data. It gives `null` if nothing has changed. */
export const request = (path, query, signal, body) => send(`data/${path}`, query, signal, body);

/** Calls an RPC, as in `rpc("privacy/ExportCaller", { caller }, signal)`. */
export const rpc = (method, body, signal) => request(method, {}, signal, body);

/** Runs `step`, and shows its failure in `alert`. Tells whether it succeeded. */
export async function attempt(alert, step) {
  try {
    await step();
    alert.textContent = "";
    return true;
  } catch (error) {
    if (alert.textContent !== error.message) alert.textContent = error.message;
    return false;
  }
}

/** Runs `step` now and then again while the page is in view. Returns the node in which its failures show. */
export function keepFresh(step, signal) {
  const alert = problem();
  alert.classList.add("stale");
  const run = async () => {
    if (signal.aborted) return;
    if (!document.hidden) await attempt(alert, step);
    setTimeout(run, REFRESH_MS);
  };
  run();
  return alert;
}
