// Requests to the origins that were granted with `allow.http`. The host adds the operator's secrets.
// `fetch` works too, under the same grant, and can have several requests open at once.

import * as wit from "sandgate:plugin/http@0.1.0";
import { dump, load } from "./json";
import type { Json } from "./values";
import { host, millis } from "./wire";

export interface Options {
  query?: Record<string, string | number | boolean>;
  headers?: Record<string, string>;
  body?: Uint8Array | string;
  /** Sent as the body. */
  json?: unknown;
  timeoutMillis?: number;
}

export interface Response {
  status: number;
  /** Whether the status is 2xx. No status throws. */
  ok: boolean;
  /** Names are in lower case, and the values of a repeated header are joined by commas. */
  headers: Record<string, string>;
  body: Uint8Array;
  /** The body, read as UTF-8. */
  text(): string;
  /** The body, read as JSON. */
  json(): Json;
}

/** Sends a request and reads the whole response. */
export function send(method: string, url: string, options: Options = {}): Response {
  const target = new URL(url);
  for (const [name, value] of Object.entries(options.query ?? {})) target.searchParams.append(name, String(value));
  const headers = new Map(Object.entries(options.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]));
  if (options.json !== undefined && !headers.has("content-type")) headers.set("content-type", "application/json");
  const payload = options.json === undefined ? (options.body ?? "") : dump(options.json);
  const request = {
    method,
    url: target.href,
    headers: [...headers],
    body: typeof payload === "string" ? new TextEncoder().encode(payload) : payload,
    timeoutMillis: options.timeoutMillis === undefined ? undefined : millis(options.timeoutMillis),
  };
  const { status, body, headers: pairs } = host(() => wit.send(request));
  const received = new Map<string, string>();
  for (const [name, value] of pairs) {
    const earlier = received.get(name.toLowerCase());
    received.set(name.toLowerCase(), earlier === undefined ? value : `${earlier}, ${value}`);
  }
  const text = () => new TextDecoder().decode(body);
  const ok = status >= 200 && status < 300;
  return { status, ok, headers: Object.fromEntries(received), body, text, json: () => load(text()) };
}

/** Sends a GET request. */
export function get(url: string, options?: Options): Response {
  return send("GET", url, options);
}

/** Sends a POST request. */
export function post(url: string, options?: Options): Response {
  return send("POST", url, options);
}
