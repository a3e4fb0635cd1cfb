// What the engine has evaluated before its snapshot. `src/machine.rs` uses the exports.

import { searchTools } from "sandgate:engine/script";
import * as policy from "../../../sdk/javascript/src/exports/policy";
import * as skill from "../../../sdk/javascript/src/exports/skill";
import * as translator from "../../../sdk/javascript/src/exports/translator";
import * as sdk from "../../../sdk/javascript/src/index";
import { load } from "../../../sdk/javascript/src/json";
import type { Json } from "../../../sdk/javascript/src/values";
import { liftTool } from "../../../sdk/javascript/src/wire";
import {
  callTool,
  catchUp,
  clearInterval,
  clearTimeout,
  dropTimers,
  finishTimers,
  setInterval,
  setTimeout,
  settled,
} from "./loop";
import { random } from "./random";
import { format } from "./web/console";
import { install } from "./web/index";

export { trackRejection, turn } from "./loop";

Object.assign(globalThis, { setTimeout, setInterval, clearTimeout, clearInterval });
Math.random = random;
install();

/** Keeps a timer from using these functions before its time. */
function onTime(functions: Record<string, (...args: never[]) => unknown>) {
  const wrapped = Object.entries(functions).map(([name, use]) => [
    name,
    (...args: never[]) => {
      const refusal = catchUp();
      if (refusal) throw refusal;
      return use(...args);
    },
  ]);
  return Object.fromEntries(wrapped);
}

const { ask, emit, sleep } = sdk.task;

/** What a script may import. */
export const modules = {
  sandgate: {
    ...sdk,
    a2a: onTime(sdk.a2a),
    http: onTime(sdk.http),
    kv: onTime(sdk.kv),
    llm: onTime(sdk.llm),
    mcp: onTime(sdk.mcp),
    runtime: { ...sdk.runtime, now: () => new Date() },
    task: { ...sdk.task, ...onTime({ ask, emit, sleep }) },
    tools: onTime(sdk.tools),
  },
  "sandgate:code": {
    callTool,
    dropTimers,
    finishTimers,
    format,
    load,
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

/** Says why a call fails although its function has returned. */
function blameTimer(thrown: unknown): never {
  if (thrown instanceof sdk.Failure) throw thrown;
  const error = thrown instanceof Error ? thrown : new Error(format([thrown]));
  const advice = "from a timer that was open at the return; if it only guards other work, clear it";
  throw Object.defineProperty(error, "message", { value: `${error.message} (${advice})` });
}

/** Calls one function of a WIT interface. The requests and timeouts that the script did not await end before it does. */
export async function dispatch(kind: keyof typeof BINDINGS, name: string, script: Json, args: unknown[]) {
  const exports: Json = BINDINGS[kind](script);
  const result = await exports[name](...args);
  // The top level's timers are for calls, and loading is none.
  if (name === "describe" || name === "hooks") dropTimers();
  let reasons = await settled();
  do {
    for (const reason of reasons) {
      // A check that was not awaited has failed, so its policy must not pass the call.
      if (kind === "policy") throw reason;
      console.error("A promise was rejected, and nothing handled it:", reason);
    }
    reasons = await finishTimers().catch(blameTimer);
  } while (reasons.length);
  if (dropTimers()) console.warn("An interval was stopped at the call's end; await its work, and clear it.");
  return result;
}
