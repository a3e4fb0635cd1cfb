// A policy exports any of `mapTools`, `beforeCall` and `afterCall`.

import { type Entry, runtime, type ToolCall, type Verdict } from "sandgate";

/** Denies a call whose arguments mention a blocked word. */
export function beforeCall(entry: Entry, call: ToolCall): Verdict {
  const blocked: string[] = runtime.config().blocked ?? ["password"];
  const text = JSON.stringify(call.arguments).toLowerCase();
  const word = blocked.find((each) => text.includes(each.toLowerCase()));
  return word ? { deny: `The arguments of ${entry.id} may not mention ${word}.` } : undefined;
}
