// The WIT functions of `kv`, `runtime` and `http`, on the stand-in. Their names differ, so one module is all three.

import { host } from "./host.mjs";

export { randomBytes } from "node:crypto";
export { send } from "./host.mjs";

export const config = () => JSON.stringify(host.config);
export const unixMillis = () => BigInt(Date.now());

/** @type {(level: string, text: string) => void} */
export const log = (level, text) => void host.logs.push({ level, text });

/** @type {(key: string) => Uint8Array | undefined} */
export const get = (key) => host.kv.get(key)?.slice();

/** @type {(key: string, value: Uint8Array) => void} */
export const set = (key, value) => void host.kv.set(key, Uint8Array.from(value));

/** @type {(key: string) => void} */
export const remove = (key) => void host.kv.delete(key);

/**
 * @param {string} key
 * @param {Uint8Array | undefined} expected
 * @param {Uint8Array} value
 */
export function swap(key, expected, value) {
  const stored = get(key);
  const isSame = stored && expected ? Buffer.compare(stored, expected) === 0 : stored === expected;
  if (isSame) set(key, value);
  return isSame;
}

/**
 * @param {string} prefix
 * @param {string | undefined} after
 * @param {number} limit
 */
export function keys(prefix, after, limit) {
  const all = [...host.kv.keys()].filter((key) => key.startsWith(prefix) && (after === undefined || key > after));
  return all.sort().slice(0, limit);
}
