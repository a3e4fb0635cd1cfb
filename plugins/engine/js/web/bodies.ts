// `Request` and `Response`. A body is bytes in memory, never a stream.

import { load } from "../../../../sdk/javascript/src/json";
import { AbortSignal } from "./abort";
import { bytesOf, TextDecoder, TextEncoder } from "./codecs";
import { Headers } from "./headers";
import type { PairsInit } from "./pairs";
import { URL, URLSearchParams } from "./url";

export interface RequestInit {
  method?: string;
  headers?: PairsInit;
  body?: unknown;
  redirect?: string;
  signal?: AbortSignal | null;
}

interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: PairsInit;
}

export const BODILESS_STATUSES = [204, 205, 304];

/** Gives a body's bytes, and counts it as read unless `keep`. */
export let take: (body: Body, keep?: boolean) => Uint8Array | undefined;

class Body {
  readonly headers: Headers;
  #bytes: Uint8Array | undefined;
  #used = false;

  static {
    take = (body, keep = false) => {
      if (body.#used) throw new TypeError("The body has already been read");
      body.#used = !keep && !!body.#bytes;
      return body.#bytes;
    };
  }

  constructor(content: unknown, headers: PairsInit | undefined) {
    this.headers = new Headers(headers);
    if (content === undefined || content === null) return;
    this.#bytes = bytesOf(content)?.slice();
    if (this.#bytes) return;
    this.#bytes = new TextEncoder().encode(content);
    const type = content instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
    if (!this.headers.has("content-type")) this.headers.set("content-type", `${type};charset=UTF-8`);
  }

  get bodyUsed(): boolean {
    return this.#used;
  }

  async bytes(): Promise<Uint8Array> {
    return take(this) ?? new Uint8Array();
  }

  async arrayBuffer(): Promise<ArrayBufferLike> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(take(this));
  }

  async json(): Promise<unknown> {
    return load(await this.text());
  }
}

export class Request extends Body {
  readonly url: string;
  readonly method: string;
  readonly redirect: string;
  readonly signal: AbortSignal;

  constructor(input: unknown, init?: RequestInit) {
    const source = input instanceof Request ? input : undefined;
    super(init?.body ?? (source && take(source)), init?.headers ?? source?.headers);
    this.url = source?.url ?? new URL(input).href;
    const method = `${init?.method ?? source?.method ?? "GET"}`;
    this.method = /^(delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
    this.redirect = init?.redirect ?? source?.redirect ?? "follow";
    this.signal = init?.signal ?? source?.signal ?? new AbortSignal();
    if (["GET", "HEAD"].includes(this.method) && take(this, true)) {
      throw new TypeError(`A ${this.method} request cannot have a body`);
    }
  }

  clone(): Request {
    return new Request(this, { body: take(this, true) });
  }
}

export class Response extends Body {
  readonly status: number;
  readonly statusText: string;
  /** The address that was asked for. The host does not say where its redirects led. */
  readonly url: string = "";

  static json(value: unknown, init?: ResponseInit): Response {
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { ...init, headers });
  }

  constructor(content?: unknown, init?: ResponseInit) {
    super(content, init?.headers);
    this.status = init?.status ?? 200;
    this.statusText = init?.statusText ?? "";
    if (!(this.status >= 200 && this.status <= 599)) throw new RangeError("A status is from 200 to 599");
    if (BODILESS_STATUSES.includes(this.status) && take(this, true)) {
      throw new TypeError(`A ${this.status} response cannot have a body`);
    }
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  clone(): Response {
    const { headers, status, statusText, url } = this;
    const content = take(this, true);
    return Object.assign(new Response(content, { headers }), { status, statusText, url });
  }
}
