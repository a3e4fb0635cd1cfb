// The Usage page: who called what, what failed and why, and how many tokens it took.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { number } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { downloadCsv } from "./usage-csv.js";
import { periodName } from "./usage-days.js";
import { addressWith, filterBar, filtersOf } from "./usage-filters.js";
import { dayPlot } from "./usage-plot.js";
import { attempts, barsOf, total } from "./usage-sums.js";
import { TABLES, usageTable } from "./usage-tables.js";
import { actionButton, emptyState, loading, pageHeader } from "./widgets.js";

/** @typedef {import("./types.js").UsageReport} Report */

/** @type {import("./usage-plot.js").Series[]} */
const OUTCOMES = [
  { label: "succeeded", tone: "succeeded", value: (sums) => attempts(sums) - sums.failures },
  { label: "failed", tone: "bad", value: (sums) => sums.failures },
];
/** @type {import("./usage-plot.js").Series[]} */
const TOKENS = [
  { label: "in", tone: "busy", value: (sums) => sums.inputTokens },
  { label: "out", tone: "generated", value: (sums) => sums.outputTokens },
];

/** Such as "1.53M", from where the digits would not fit a tile. @param {number} value */
const short = (value) =>
  value < 1e6 ? number(value) : value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {import("./types.js").UsageSums} sums */
function tiles(sums) {
  const { calls, turns, failures, inputTokens, outputTokens, cachedTokens } = sums;
  /** @param {string} label @param {number} value @param {string | false} [note] @param {string} [tone] */
  const tile = (label, value, note, tone = "") =>
    h(
      "div",
      { class: `card tile ${tone}`, role: "group", "aria-label": label },
      h("span", "muted", label),
      h("span", {}, h("strong", { title: number(value) }, short(value)), " ", h("span", "hint", note)),
    );
  const share = `${Number(((100 * failures) / attempts(sums)).toPrecision(3))}% of all`;
  return h(
    "div",
    "tiles",
    tile("Tool calls", calls),
    tile("Model requests", turns),
    failures ? tile("Failed", failures, share, "bad") : tile("Failed", 0),
    tile("Tokens", inputTokens + outputTokens, cachedTokens > 0 && `${short(cachedTokens)} cached`),
  );
}

/** @param {import("./types.js").Visit} visit */
export function usagePage({ me, query, signal }) {
  const filters = filtersOf(query);
  const tables = TABLES.filter(({ by }) => me.admin || by !== "caller");
  const [body, actions, outcome] = [h("div", "stack usage", loading()), h("div"), h("div", "slot")];
  const bar = filterBar(filters, () => refresh());

  async function load() {
    /** @param {string} by @returns {Promise<[string, Report]>} */
    const report = async (by) => [by, await get(`usage?${new URLSearchParams({ ...filters, by })}`, signal)];
    return Object.fromEntries(await Promise.all(tables.map(({ by }) => report(by))));
  }

  /** @param {Record<string, Report>} reports By what each is grouped by. */
  function show(reports) {
    const { since, until, rows } = reports.day;
    bar.showPeriod(reports.day);
    if (!rows.length) {
      const advice = `Nothing is on record for ${periodName(reports.day)}. Try a longer period, or fewer filters.`;
      return fill(body, h("div", "card", emptyState("usage", "No usage", advice)));
    }
    const [sums, bars] = [total(rows), barsOf(reports.day)];
    const hasTokens = sums.inputTokens + sums.outputTokens > 0;
    const save = () => downloadCsv({ ...filters, since, until });
    fill(actions, actionButton({ class: "button" }, outcome, save, icon("download"), "Download CSV"));
    fill(
      body,
      tiles(sums),
      h(
        "div",
        "day-plots",
        dayPlot("Calls and requests", OUTCOMES, bars),
        hasTokens && dayPlot("Tokens", TOKENS, bars),
      ),
      tables.map((table) => usageTable(table, reports[table.by], (more) => addressWith(filters, more))),
    );
  }

  // It loads once, so that no row moves while it is read.
  const { trouble, refresh } = poll({ signal, load, show, until: () => true });
  const subtitle = `${me.admin ? "Who called what" : "What you called"}, what failed, and how many tokens it took. Days are in UTC.`;
  return [pageHeader("Usage", subtitle, actions), bar.element, trouble, outcome, body];
}
