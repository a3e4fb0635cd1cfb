// The Tasks page: a filtered list, newest first.

import { link } from "./address.js";
import { get } from "./api.js";
import { h, update, updateList } from "./dom.js";
import { moment, number } from "./format.js";
import { poll } from "./poll.js";
import { requestOf, STATES, stateBadge } from "./task.js";
import { emptyState, form, loading, pageHeader } from "./widgets.js";

const PAGE_SIZE = "50";
const TEXT_FILTERS = { owner: "Caller", agent: "Agent", contextId: "Context" };

/** The filters that are set. @param {{get(name: string): unknown}} values */
function filtersOf(values) {
  const entries = ["state", ...Object.keys(TEXT_FILTERS)].map((name) => [name, String(values.get(name) ?? "").trim()]);
  return /** @type {Record<string, string>} */ (Object.fromEntries(entries.filter(([, value]) => value)));
}

/** @param {Record<string, string>} filters */
function filterBar(filters) {
  const apply = () => {
    location.hash = link(["tasks"], filtersOf(new FormData(bar)));
  };
  const states = Object.entries(STATES).map(([value, { label }]) =>
    h("option", { value, selected: value === filters.state }, label),
  );
  const inputs = Object.entries(TEXT_FILTERS).map(([name, label]) =>
    h("input", {
      name,
      value: filters[name],
      placeholder: label,
      "aria-label": label,
      "data-key": name,
      "data-entry": true,
    }),
  );
  const bar = form(
    { class: "filters", role: "search", autocomplete: "off" },
    apply,
    h(
      "select",
      { name: "state", "aria-label": "State", "data-key": "state", onchange: apply },
      h("option", { value: "" }, "Any state"),
      states,
    ),
    inputs,
    h("button", { class: "button", "data-key": "filter" }, "Filter"),
    Object.keys(filters).length > 0 && h("a", { href: link(["tasks"]) }, "Clear"),
  );
  return bar;
}

/** @param {import("./types.js").Task} task */
function taskRow(task) {
  const usage = task.metadata?.usage;
  const { title, detail } = requestOf(task);
  const opener = h(
    "a",
    { href: link(["tasks", task.id]), class: "clip", "data-row": true, "data-key": task.id },
    title,
    detail && h("span", "mono muted", ` ${detail}`),
  );
  return h(
    "tr",
    {},
    h("td", "task-title", opener),
    h("td", {}, stateBadge(task)),
    h("td", "clip", task.owner),
    h("td", "clip wide-only", task.agent),
    h("td", "figure wide-only", usage && number(usage.input + usage.output)),
    h("td", "figure", moment(task.status.timestamp)),
  );
}

/** @param {boolean} filtered */
function nothing(filtered) {
  if (filtered) return emptyState("search", "No task matches", "A caller, agent or context must be given in full.");
  const playground = h("a", { href: link(["playground"]) }, "Playground");
  return emptyState(
    "tasks",
    "No tasks yet",
    "Each message to an agent starts one. Send the first from the ",
    playground,
    ".",
  );
}

/** @param {import("./types.js").Visit} visit */
export function tasksPage({ me, query, signal }) {
  const filters = filtersOf(query);
  const pageToken = query.get("pageToken");
  const search = new URLSearchParams({ ...filters, pageSize: PAGE_SIZE, ...(pageToken && { pageToken }) });
  if (filters.state === "held") {
    search.delete("state");
    search.set("held", "true");
  }

  const columns = {
    Request: "",
    State: "",
    Caller: "",
    Agent: "wide-only",
    Tokens: "figure wide-only",
    Updated: "figure",
  };
  const headings = Object.entries(columns).map(([title, classes]) => h("th", { class: classes, scope: "col" }, title));
  const rows = h("tbody");
  const table = h("table", { class: "task-table", hidden: true }, h("thead", {}, h("tr", {}, headings)), rows);
  const note = h("div", "slot", loading());
  const pager = h("div", "slot row");

  const { trouble } = poll({
    signal,
    load: () => get(`tasks?${search}`, signal),
    /** @param {import("./types.js").TaskPage} page */
    show({ tasks, nextPageToken: next }) {
      table.hidden = tasks.length === 0;
      updateList(rows, tasks, taskRow);
      update(note, table.hidden, () => table.hidden && nothing(Object.keys(filters).length > 0));
      update(pager, next, () => [
        pageToken && h("a", { class: "button", href: link(["tasks"], filters) }, "Newest"),
        next && h("a", { class: "button", href: link(["tasks"], { ...filters, pageToken: next }) }, "Older"),
      ]);
    },
  });
  const subtitle = me.admin ? "What each caller asked for, and how it went." : "What you asked for, and how it went.";
  return [pageHeader("Tasks", subtitle), filterBar(filters), trouble, h("div", "card", table, note), pager];
}
