// The stand-in for the gateway: what a test sets before a call, and reads after it.

/** @import { JsonObject, Part, task } from "../src/index.ts" */
/** @typedef {{ method: string, url: string, headers: Record<string, string>, body: Uint8Array, text: string }} Sent */
/** @typedef {{ status?: number, headers?: Record<string, string>, body?: Uint8Array | string, json?: unknown }} Answer */

class State {
  /**
   * What `runtime.config` gives. The manifest's defaults are not added.
   * @type {JsonObject}
   */
  config = {};

  /**
   * What `kv` holds.
   * @type {Map<string, Uint8Array>}
   */
  kv = new Map();

  /** @type {task.Caller} */
  caller = { id: "anonymous", scope: "anonymous", roles: [], extra: {} };

  /**
   * Answers `http` and `fetch`. It may throw a `Failure`.
   * @type {(request: Sent) => Answer}
   */
  http = ({ method, url }) => {
    throw new Error(`Nothing answers ${method} ${url} in this test; set \`host.http = (request) => ({ json: … })\`.`);
  };

  /**
   * What `runtime.log` was given.
   * @type {{ level: string, text: string }[]}
   */
  logs = [];

  /**
   * What `task.progress` was given.
   * @type {string[]}
   */
  progress = [];

  /**
   * What `task.emit` was given.
   * @type {Part[]}
   */
  emitted = [];
}

export const host = Object.assign(new State(), {
  /** Forgets all that was set and recorded. */
  reset() {
    Object.assign(host, new State());
  },
});

/** @param {{ method: string, url: string, headers: [string, string][], body: Uint8Array }} request */
export function send({ method, url, headers, body }) {
  const answer = host.http({ method, url, headers: Object.fromEntries(headers), body, text: `${Buffer.from(body)}` });
  if (!answer || answer instanceof Promise) throw new TypeError("`host.http` must return an object, and not be async.");
  const isJson = answer.json !== undefined;
  return {
    status: answer.status ?? 200,
    headers: Object.entries({ ...(isJson && { "content-type": "application/json" }), ...answer.headers }),
    body: new Uint8Array(Buffer.from(isJson ? JSON.stringify(answer.json) : (answer.body ?? ""))),
  };
}

/**
 * @param {RequestInfo | URL} input
 * @param {RequestInit} [init]
 */
export async function fetch(input, init) {
  const request = new Request(input, init);
  const { method, url, signal } = request;
  const sent = { method, url, headers: [...request.headers], body: new Uint8Array(await request.arrayBuffer()) };
  signal.throwIfAborted();
  try {
    const { status, headers, body } = send(sent);
    return new Response(body.length ? body : null, { status, headers });
  } catch (cause) {
    throw cause instanceof Error && cause.name === "Failure" ? new TypeError(cause.message, { cause }) : cause;
  }
}
