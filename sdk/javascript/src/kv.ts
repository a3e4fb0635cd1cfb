// The plugin's own storage, granted with `allow.kv`: the only thing that outlives a call. Values are JSON.

import * as wit from "sandgate:plugin/kv@0.1.0";
import { dump, load } from "./json";
import type { Json } from "./values";
import { host } from "./wire";

const PAGE = 256;

const encode = (value: unknown) => new TextEncoder().encode(dump(value));
const decode = (stored: Uint8Array | undefined) => stored && load(new TextDecoder().decode(stored));

/** The key's value, or `undefined`. */
export function get(key: string): Json {
  return decode(getBytes(key));
}

/** Stores a value as JSON. */
export function set(key: string, value: unknown): void {
  setBytes(key, encode(value));
}

/** Stores and returns `change(value)`. If another call writes the key meanwhile, `change` runs again. */
export function update<T = Json>(key: string, change: (value: Json) => T): T {
  for (;;) {
    const stored = getBytes(key);
    const changed = change(decode(stored));
    if (host(() => wit.swap(key, stored, encode(changed)))) return changed;
  }
}

/** Does nothing if there is no such key. */
export function remove(key: string): void {
  host(() => wit.remove(key));
}

/** The keys that start with `prefix`, in order. */
export function* keys(prefix = ""): Generator<string, void> {
  let page: string[] = [];
  do {
    page = host(() => wit.keys(prefix, page.at(-1), PAGE));
    yield* page;
  } while (page.length);
}

/** The key's value as it is stored. */
export function getBytes(key: string): Uint8Array | undefined {
  return host(() => wit.get(key));
}

/** Stores bytes as they are. */
export function setBytes(key: string, value: Uint8Array): void {
  host(() => wit.set(key, value));
}
