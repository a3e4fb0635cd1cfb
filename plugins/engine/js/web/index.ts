// The part of the web's globals that a script has.

import { AbortController, AbortSignal } from "./abort";
import { Request, Response } from "./bodies";
import { structuredClone } from "./clone";
import { TextDecoder, TextEncoder } from "./codecs";
import { console } from "./console";
import { crypto } from "./crypto";
import { fetch } from "./fetch";
import { Headers } from "./headers";
import { performance } from "./performance";
import { URL, URLSearchParams } from "./url";

export function install(): void {
  const classes = {
    AbortController,
    AbortSignal,
    Headers,
    Request,
    Response,
    TextDecoder,
    TextEncoder,
    URL,
    URLSearchParams,
  };
  for (const [value, each] of Object.entries(classes)) {
    // The bundler may rename a class.
    Object.defineProperty(each, "name", { value });
    Object.defineProperty(each.prototype, Symbol.toStringTag, { value, configurable: true });
  }
  const globals = { ...classes, console, crypto, fetch, performance, self: globalThis, structuredClone };
  for (const [name, value] of Object.entries(globals)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}
