// The plugin's config, the gateway's log, a clock and random bytes. Needs no grant.

import * as wit from "sandgate:plugin/runtime@0.1.0";
import { loadObject } from "./json";
import type { JsonObject } from "./values";

/** The plugin's `config` table. Read it in a function: on StarlingMonkey, the top level runs during the build. */
export function config(): JsonObject {
  return loadObject(wit.config());
}

/** Writes to the gateway's log, under the plugin's name. */
export function log(text: string, level: "debug" | "info" | "warn" | "error" = "info"): void {
  wit.log(level, text);
}

/** The time. */
export function now(): Date {
  return new Date(Number(wit.unixMillis()));
}

/** Random bytes from the host. */
export function randomBytes(count: number): Uint8Array {
  return wit.randomBytes(count);
}
