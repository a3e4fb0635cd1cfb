// Keeps a plugin's exception from becoming a trap.

import type * as wit from "sandgate:plugin/types@0.1.0";
import { log } from "../runtime";
import { Failure } from "../values";
import { lowerFailure } from "../wire";

/** Runs the body of an export, and gives what it throws as the error of a WIT `result`. */
export async function attempt<T>(work: () => T | Promise<T>): Promise<wit.Result<T>> {
  try {
    return { tag: "ok", val: await work() };
  } catch (error) {
    if (error instanceof Failure) return { tag: "err", val: lowerFailure(error) };
    // Both engines leave the message out of `stack`.
    log(error instanceof Error ? `${error}\n${error.stack}`.trimEnd() : String(error), "error");
    return { tag: "err", val: { kind: "failed", message: String(error) } };
  }
}
