// What the engine has evaluated before its snapshot. `src/machine.rs` uses the exports.

import { searchTools } from "sandgate:engine/script";
import * as policy from "../../../sdk/javascript/src/exports/policy";
import * as skill from "../../../sdk/javascript/src/exports/skill";
import * as translator from "../../../sdk/javascript/src/exports/translator";
import * as sdk from "../../../sdk/javascript/src/index";
import { load } from "../../../sdk/javascript/src/json";
import type { Json } from "../../../sdk/javascript/src/values";
import { liftTool } from "../../../sdk/javascript/src/wire";
import { callTool, clearInterval, clearTimeout, openTimers, setInterval, setTimeout, settled } from "./loop";
import { random } from "./random";
import { format } from "./web/console";
import { install } from "./web/index";

export { trackRejection, turn } from "./loop";

Object.assign(globalThis, { setTimeout, setInterval, clearTimeout, clearInterval });
Math.random = random;
install();

/** What a script may import. */
export const modules = {
  sandgate: sdk,
  "sandgate:code": {
    callTool,
    format,
    load,
    openTimers,
    settled,
    searchTools: (query: string) => searchTools(query).map(liftTool),
  },
};

/** The gateway adds `$tools` to a script: the JSON of what it read of the script's functions. */
const BINDINGS = {
  skill: (script: Json) => skill.exportsOf(script, JSON.parse(script.$tools)),
  policy: policy.bind,
  translator: translator.bind,
};

/** Calls one function of a WIT interface. A request that the script did not await still goes out before it ends. */
export async function dispatch(kind: keyof typeof BINDINGS, name: string, script: Json, args: unknown[]) {
  const exports: Json = BINDINGS[kind](script);
  const result = await exports[name](...args);
  for (const reason of await settled()) {
    // A check that was not awaited has failed, so its policy must not pass the call.
    if (kind === "policy") throw reason;
    console.error("A promise was rejected, and nothing handled it:", reason);
  }
  if (openTimers()) console.warn("The call has ended before a timer fired; await it, or clear it.");
  return result;
}
