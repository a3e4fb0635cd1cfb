// The REST API, and the key that goes with each request.

import { parseJson } from "./json.js";

const KEY = "sandgate.key";

/** Fires `unauthorized` when the gateway wants a key, or another one. */
export const session = new EventTarget();

/** A failed request. `status` is 0 if the gateway could not be reached. */
export class ApiError extends Error {
  /**
   * @param {string} message @param {number} status @param {string} kind @param {number} retryAfter In seconds.
   * @param {{decision?: import("./types.js").Decision}} [extra]
   */
  constructor(message, status, kind, retryAfter = 0, extra = undefined) {
    super(message);
    this.status = status;
    this.kind = kind;
    this.retryAfter = retryAfter;
    this.extra = extra;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const forgetKey = () => sessionStorage.removeItem(KEY);

/** Keeps a key for this tab, if the gateway accepts it. @param {string} key */
export async function useKey(key) {
  await request("me", { key });
  sessionStorage.setItem(KEY, key);
}

/** For the routes that sign in. It posts if there is a body. @param {string} route @param {unknown} [body] */
export const askWithoutKey = async (route, body) => (await request(route, { body, key: "" })).json();

/** Exchanges the code of a sign-in link for a token, which is kept as a key is. @param {string} code */
export async function useCode(code) {
  const { token } = await askWithoutKey("sign-in", { code });
  sessionStorage.setItem(KEY, token);
}

/** What the tab's key claims, if it is a JWT. This checks nothing. @returns {Record<string, unknown> | undefined} */
function claims() {
  const [, payload, signature] = sessionStorage.getItem(KEY)?.split(".") ?? [];
  if (!signature) return undefined;
  try {
    const binary = atob(payload.replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(binary, (byte) => byte.charCodeAt(0))));
  } catch {
    return undefined;
  }
}

/** What the tab's JWT calls its holder, since a subject is often only a number. */
export function tokenHolder() {
  const { email, preferred_username: username, name } = claims() ?? {};
  return [email, username, name].filter((words) => typeof words === "string").find(Boolean);
}

export const hasExpiredToken = () => Number(claims()?.exp) * 1000 <= now();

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
  const retryAfter = Number(response.headers.get("Retry-After"));
  throw new ApiError(detail, response.status, problem?.kind ?? "failed", retryAfter, problem?.extra);
}

/** @param {string} route @param {AbortSignal} [signal] */
export async function get(route, signal) {
  return parseJson(await (await request(route, { signal })).text());
}

/** A reply that is a file to save. @param {string} route @param {AbortSignal} [signal] */
export const getBlob = async (route, signal) => (await request(route, { signal })).blob();

/** @param {string} route @param {unknown} body @param {AbortSignal} [signal] */
export async function post(route, body = {}, signal = undefined) {
  const response = await request(route, { body, signal });
  return response.status === 204 ? undefined : parseJson(await response.text());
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
