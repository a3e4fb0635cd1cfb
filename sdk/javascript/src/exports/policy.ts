// The `policy` export.

import type * as wit from "sandgate:plugin/types@0.1.0";
import type { Entry, Policy, Verdict } from "../hooks";
import { dump } from "../json";
import { Failure } from "../values";
import { liftCall, liftOutcome, liftTool, lowerContent, lowerTool } from "../wire";
import { attempt } from "./guard";

type WitEntry = { id: string; tool: wit.Tool };

export function bind(plugin: Policy) {
  return {
    hooks() {
      Object.entries(plugin).forEach(requireNoSlip);
      return { mapTools: !!plugin.mapTools, beforeCall: !!plugin.beforeCall, afterCall: !!plugin.afterCall };
    },

    mapTools: (entries: WitEntry[]) =>
      attempt(async () => {
        if (!plugin.mapTools) return entries;
        return (await plugin.mapTools(entries.map(liftEntry))).map(({ id, tool }) => ({ id, tool: lowerTool(tool) }));
      }),

    async beforeCall(entry: WitEntry, call: wit.ToolCall) {
      const verdict = await attempt(async () =>
        lowerVerdict(await plugin.beforeCall?.(liftEntry(entry), liftCall(call))),
      );
      return verdict.tag === "ok" ? verdict.val : { tag: "deny", val: verdict.val.message };
    },

    async afterCall(entry: WitEntry, call: wit.ToolCall, outcome: wit.Result<wit.Content>) {
      const review = await attempt(async () => {
        const replacement = await plugin.afterCall?.(liftEntry(entry), liftCall(call), liftOutcome(outcome));
        if (replacement instanceof Failure) throw replacement;
        return replacement === undefined ? { tag: "keep" } : { tag: "replace", val: lowerContent(replacement) };
      });
      return review.tag === "ok" ? review.val : { tag: "fail", val: review.val };
    },
  };
}

/** A hook that is misspelt or undefined would let every call through. */
function requireNoSlip([name, value]: [string, unknown]) {
  const letters = name.replaceAll("_", "").toLowerCase();
  const hook = ["mapTools", "beforeCall", "afterCall"].find((each) => letters.endsWith(each.toLowerCase()));
  if (hook && name !== hook) throw new TypeError(`it exports ${name}, and the hook is called ${hook}`);
  if (hook && typeof value !== "function") throw new TypeError(`its export ${name} is no function`);
}

function liftEntry({ id, tool }: WitEntry): Entry {
  return { id, tool: liftTool(tool) };
}

function lowerVerdict(verdict: Verdict = {}) {
  // `false` or a misspelt `deny` must not let the call through.
  const known = ["arguments", "protocol", "confirm", "note", "answer", "deny"];
  if (verdict?.constructor !== Object || Object.keys(verdict).some((key) => !known.includes(key))) {
    throw new TypeError(`beforeCall returned ${dump(verdict)}, which is no verdict`);
  }
  if ("deny" in verdict) return { tag: "deny", val: String(verdict.deny) };
  if ("answer" in verdict) return { tag: "answer", val: lowerContent(verdict.answer) };
  const { arguments: args, protocol, confirm, note } = verdict;
  const extra = note === undefined ? undefined : dump({ note: String(note) });
  return { tag: "proceed", val: { arguments: args && dump(args), protocol, confirm, extra } };
}
