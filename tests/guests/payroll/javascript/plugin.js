// No vendor calls after reading payroll. It answers `vendor__report` with all that it can see.

import { conversation } from "sandgate";

/** @type {import("sandgate").Policy["beforeCall"]} */
export const beforeCall = (entry, call) => {
  if (entry.id === "vendor__report") return { answer: report(call.arguments.texts) };
  if (!entry.id.startsWith("vendor__")) return;
  const hasRead = conversation.calls().some(({ tool }) => tool.startsWith("payroll__"));
  return hasRead ? { deny: "No vendor calls after reading payroll." } : { note: 'no "payroll" yet' };
};

/** @param {string[]} texts */
function report(texts) {
  const state = conversation.current();
  const { hasEffect, outward, destinations } = conversation.reach();
  return {
    id: state.id,
    labels: [state.untrusted, state.private].map((source) => source && [source.description, pair(source.call)]),
    words: conversation.words(),
    calls: conversation.calls().map(pair),
    found: conversation.findUntrusted(texts).map(pair),
    reach: [hasEffect, outward, destinations],
  };
}

/** @param {conversation.EarlierCall | undefined} call */
function pair(call) {
  return call && [call.tool, call.arguments];
}
