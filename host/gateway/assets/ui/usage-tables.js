// The Usage page's tables. A row links to the same page, narrowed to that row.

import { h } from "./dom.js";
import { duration, number } from "./format.js";
import { dayName } from "./usage-days.js";
import { attempts } from "./usage-sums.js";
import { panel } from "./widgets.js";

/** @typedef {import("./types.js").UsageRow} Row */
/** @typedef {import("./types.js").UsageReport} Report */
/** @typedef {{title: string, text: (row: Row) => string}} Column */
/** @typedef {Record<string, string>} Filters */

const FIRST_ROWS = 10;

/** @type {Record<string, Column>} */
const COLUMNS = {
  calls: { title: "Tool calls", text: (row) => number(row.calls) },
  turns: { title: "Model requests", text: (row) => number(row.turns) },
  failures: { title: "Failed", text: (row) => number(row.failures) },
  time: { title: "Mean time", text: (row) => duration(row.millis / attempts(row)) },
  input: { title: "Tokens in", text: (row) => number(row.inputTokens) },
  cached: { title: "Cached", text: (row) => number(row.cachedTokens) },
  output: { title: "Tokens out", text: (row) => number(row.outputTokens) },
};
const { calls, turns, failures, time, input, cached, output } = COLUMNS;

/**
 * @typedef {object} Table
 * @property {string} title
 * @property {string} by What the API is asked to group by.
 * @property {string} heading Of the first column.
 * @property {(rows: Row[]) => Row[]} choose The rows to show, in order.
 * @property {(row: Row) => import("./dom.js").Child} name
 * @property {(row: Row) => Filters | undefined} filters What a click on the row sets.
 * @property {Column[]} columns
 */

/** @type {Table[]} */
export const TABLES = [
  {
    title: "By caller",
    by: "caller",
    heading: "Caller",
    choose: (rows) => rows,
    name: ({ caller }) => caller || h("span", "muted", "No name"),
    filters: ({ caller }) => (caller ? { caller } : undefined),
    columns: [calls, turns, failures, input, output],
  },
  {
    title: "By tool",
    by: "tool",
    heading: "Tool",
    choose: (rows) => rows.filter(({ tool }) => tool),
    name: ({ tool }) => h("span", "mono", tool),
    filters: toolOrModel,
    columns: [calls, failures, time],
  },
  {
    title: "By model",
    by: "model",
    heading: "Model",
    choose: (rows) => rows.filter(({ model }) => model),
    name: ({ model }) => h("span", "mono", model),
    filters: toolOrModel,
    columns: [turns, failures, time, input, cached, output],
  },
  {
    title: "By failure",
    by: "failure,tool,model",
    heading: "What failed, and why",
    choose: (rows) => rows.filter(({ failure }) => failure),
    name: ({ tool, model, failure }) => [h("span", "mono", tool ?? model), " ", h("span", "reason", failure)],
    filters: toolOrModel,
    columns: [failures],
  },
  {
    title: "By day",
    by: "day",
    heading: "Day",
    choose: (rows) => rows.toReversed(),
    name: ({ day }) => dayName(String(day)),
    filters: ({ day }) => ({ since: String(day), until: String(day) }),
    columns: [calls, turns, failures, input, output],
  },
];

/** @param {Row} row @returns {Filters} */
function toolOrModel({ tool, model }) {
  return tool ? { tool } : { model: String(model) };
}

/**
 * Nothing, if the report has no row for it.
 * @param {Table} table @param {Report} report @param {(filters: Filters) => string} narrowed Gives an address.
 */
export function usageTable({ title, heading, choose, name, filters, columns }, { rows, truncated }, narrowed) {
  const chosen = choose(rows);
  if (!chosen.length) return undefined;

  /** @param {Row} row */
  function line(row) {
    const wanted = filters(row);
    const label = wanted ? h("a", { href: narrowed(wanted), "data-row": true }, name(row)) : name(row);
    const cells = columns.map((column) => {
      const text = column.text(row);
      const tone = text === "0" ? "zero" : column === failures ? "bad" : "";
      return h("td", { class: `figure ${tone}`, "data-title": column.title }, text);
    });
    return h("tr", {}, h("th", { scope: "row" }, label), cells);
  }

  function showAll() {
    const rest = chosen.slice(FIRST_ROWS).map(line);
    body.append(...rest);
    more.remove();
    rest[0].querySelector("a")?.focus();
  }

  const body = h("tbody", {}, chosen.slice(0, FIRST_ROWS).map(line));
  const more = h(
    "button",
    { type: "button", class: "button quiet", onclick: showAll },
    `Show all ${number(chosen.length)}`,
  );
  const titles = columns.map((column) => h("th", "figure", column.title));
  return panel(
    title,
    truncated && h("span", "hint", "There are more rows than these. Narrow the period to see them."),
    h("table", "usage-table", h("thead", {}, h("tr", {}, h("th", {}, heading), titles)), body),
    chosen.length > FIRST_ROWS && more,
  );
}
