// A policy exports any of `mapTools`, `beforeCall` and `afterCall`.

/** @import { Entry, ToolCall, Verdict } from "sandgate" */

import { runtime } from "sandgate";

/**
 * Denies a call whose arguments mention a blocked word.
 * @param {Entry} entry
 * @param {ToolCall} call
 * @returns {Verdict}
 */
export function beforeCall(entry, call) {
  /** @type {string[]} */
  const blocked = runtime.config().blocked ?? ["password"];
  const text = JSON.stringify(call.arguments).toLowerCase();
  const word = blocked.find((each) => text.includes(each.toLowerCase()));
  return word ? { deny: `The arguments of ${entry.id} may not mention ${word}.` } : undefined;
}
