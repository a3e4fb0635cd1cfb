// `Math.random`. QuickJS's own was seeded before the snapshot, and would give every call the same numbers.

import { randomBytes } from "sandgate:plugin/runtime@0.1.0";

const BATCH_BYTES = 512;

let words: Uint32Array = new Uint32Array();
let used = 0;

/** 53 of the host's random bits, which a replay reads again. */
export function random(): number {
  if (used === words.length) {
    words = new Uint32Array(randomBytes(BATCH_BYTES).buffer);
    used = 0;
  }
  return ((words[used++] >>> 11) * 2 ** 32 + words[used++]) / 2 ** 53;
}
