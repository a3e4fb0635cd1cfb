// Adds up usage: for a whole period, and for each bar of a plot.

import { daysBetween, plusDays } from "./usage-days.js";

/** @typedef {import("./types.js").UsageSums} Sums */
/** @typedef {Sums & {since: string, until: string}} Bar */

/** More would be too thin to see on a phone. */
const MAX_BARS = 92;

/** @param {Sums[]} rows @returns {Sums} */
export function total(rows) {
  /** @param {keyof Sums} name */
  const sum = (name) => rows.reduce((all, row) => all + row[name], 0);
  return {
    calls: sum("calls"),
    turns: sum("turns"),
    failures: sum("failures"),
    millis: sum("millis"),
    inputTokens: sum("inputTokens"),
    outputTokens: sum("outputTokens"),
    cachedTokens: sum("cachedTokens"),
  };
}

/** What `failures` and `millis` are of: tool calls and model requests together. @param {Sums} sums */
export const attempts = ({ calls, turns }) => calls + turns;

/**
 * One bar for each day, used or not. In a long period a bar has several days.
 * @param {import("./types.js").UsageReport} byDay @returns {Bar[]}
 */
export function barsOf({ since, until, rows }) {
  const days = daysBetween(since, until) + 1;
  const width = Math.ceil(days / MAX_BARS);
  const bins = Array.from({ length: Math.ceil(days / width) }, () => /** @type {Sums[]} */ ([]));
  for (const row of rows) bins[Math.floor(daysBetween(since, String(row.day)) / width)].push(row);
  return bins.map((bin, place) => ({
    ...total(bin),
    since: plusDays(since, place * width),
    until: plusDays(since, Math.min((place + 1) * width, days) - 1),
  }));
}
