// The REST API, and the key that goes with each request.

import { parseJson } from "./json.js";

const KEY = "sandgate.key";

/** Fires `unauthorized` when the gateway wants a key, or another one. */
export const session = new EventTarget();

/** A failed request. `status` is 0 if the gateway could not be reached. */
export class ApiError extends Error {
  /** @param {string} message @param {number} status @param {string} kind @param {number} retryAfter In seconds. */
  constructor(message, status, kind, retryAfter = 0) {
    super(message);
    this.status = status;
    this.kind = kind;
    this.retryAfter = retryAfter;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const forgetKey = () => sessionStorage.removeItem(KEY);

/** Keeps a key for this tab, if the gateway accepts it. @param {string} key */
export async function useKey(key) {
  await request("me", { key });
  sessionStorage.setItem(KEY, key);
}

/** Exchanges the code of a sign-in link for a token, which is kept as a key is. @param {string} code */
export async function useCode(code) {
  const { token } = await (await request("sign-in", { body: { code }, key: "" })).json();
  sessionStorage.setItem(KEY, token);
}

/** @param {string} key @returns {Promise<import("./types.js").Me | undefined>} */
const holderOf = (key) =>
  request("me", { key })
    .then((response) => response.json())
    .catch(() => undefined);

/** Who a visitor with no key is, if the gateway lets one in. */
export const keylessVisitor = () => holderOf("");

/** Whether this tab has a key that the gateway still accepts. */
export async function isSignedIn() {
  const key = sessionStorage.getItem(KEY);
  return key !== null && (await holderOf(key)) !== undefined;
}

let clockOffset = 0;

/** The gateway's time in milliseconds, since the browser's clock may be wrong. */
export const now = () => Date.now() + clockOffset;

/** @param {Response} response */
function setClock(response) {
  const offset = Date.parse(response.headers.get("Date") ?? "") - Date.now();
  // The header has whole seconds, so a small difference says nothing.
  clockOffset = Math.abs(offset) > 3000 ? offset : 0;
}

/** Relative to the console, because `public_url` may have a path. @param {string} route */
export const apiUrl = (route) => new URL(`../api/v1/${route}`, document.baseURI);

const unreachable = () => new ApiError("The gateway does not answer.", 0, "unavailable");

/**
 * A `key` is sent in place of the tab's own, and an empty one sends none.
 * @param {string} route @param {{body?: unknown, signal?: AbortSignal, key?: string}} options
 */
async function request(route, { body, signal, key }) {
  const bearer = key ?? sessionStorage.getItem(KEY);
  const headers = new Headers(bearer ? { Authorization: `Bearer ${bearer}` } : {});
  if (body !== undefined) headers.set("Content-Type", "application/json");
  const method = body === undefined ? "GET" : "POST";
  const sending = fetch(apiUrl(route), { method, headers, body: JSON.stringify(body), signal, cache: "no-store" });
  const response = await sending.catch((error) => {
    throw signal?.aborted ? error : unreachable();
  });
  setClock(response);
  if (response.ok) return response;

  // A late refusal of an earlier key says nothing of the one that has replaced it.
  const usedOwnKey = key === undefined && bearer === sessionStorage.getItem(KEY);
  if (response.status === 401 && usedOwnKey) session.dispatchEvent(new Event("unauthorized"));
  const problem = await response.json().catch(() => null);
  const detail = problem?.detail ?? `The answer was HTTP ${response.status}, and not the gateway's own.`;
  throw new ApiError(detail, response.status, problem?.kind ?? "failed", Number(response.headers.get("Retry-After")));
}

/** @param {string} route @param {AbortSignal} [signal] */
export async function get(route, signal) {
  return parseJson(await (await request(route, { signal })).text());
}

/** @param {string} route @param {unknown} body @param {AbortSignal} [signal] */
export async function post(route, body = {}, signal = undefined) {
  return parseJson(await (await request(route, { body, signal })).text());
}

/**
 * Posts, and yields the JSON of each server-sent event. `EventSource` can send neither a body nor a key.
 * @param {string} route @param {unknown} body @param {AbortSignal} signal
 */
export async function* stream(route, body, signal) {
  const response = await request(route, { body, signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { value, done } = await reader.read().catch((error) => {
      throw signal.aborted ? error : unreachable();
    });
    if (done) return;
    const events = (rest + value).split(/\r?\n\r?\n/);
    rest = events.pop() ?? "";
    for (const event of events) {
      const lines = event.split(/\r?\n/).filter((line) => line.startsWith("data:"));
      if (lines.length) yield parseJson(lines.map((line) => line.slice("data:".length)).join("\n"));
    }
  }
}
