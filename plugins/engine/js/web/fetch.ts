// `fetch`, on the host's `http`: the same grant, secrets and journal.

import type { Failure } from "../../../../sdk/javascript/src/values";
import { millis } from "../../../../sdk/javascript/src/wire";
import { send } from "../loop";
import { internals, timedOut } from "./abort";
import { BODILESS_STATUSES, Request, type RequestInit, Response, take } from "./bodies";

export async function fetch(input: unknown, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  const { method, url, signal, redirect } = request;
  if (redirect !== "follow") {
    throw new TypeError(`redirect: "${redirect}" is not supported; the gateway follows redirects within the grant`);
  }
  signal.throwIfAborted();
  const timeout = internals.timeoutOf(signal);
  const timeoutMillis = timeout === undefined ? undefined : millis(timeout);
  // Made here, where the stack still has the caller's line.
  const refusal = new TypeError();
  const outgoing = { method, url, headers: [...request.headers], body: take(request) ?? new Uint8Array() };
  const { status, headers, body } = await send({ ...outgoing, timeoutMillis }).catch((cause: Failure) => {
    // No timer fires while a request is open, so the host kept the time.
    if (cause.kind === "timeout" && timeout !== undefined) internals.abort(signal, timedOut());
    signal.throwIfAborted();
    throw Object.defineProperties(refusal, { message: hidden(cause.message), cause: hidden(cause) });
  });
  signal.throwIfAborted();
  const content = BODILESS_STATUSES.includes(status) ? null : body;
  // A server may give a status that the constructor refuses.
  return Object.assign(new Response(content, { headers }), { status, url: url.replace(/#.*/, "") });
}

function hidden(value: unknown): PropertyDescriptor {
  return { value, writable: true, configurable: true };
}
