// The Tasks page: a filtered list, newest first.

import { link } from "./address.js";
import { get } from "./api.js";
import { fill, h, update } from "./dom.js";
import { count } from "./format.js";
import { pageLinks, pageQuery } from "./pager.js";
import { poll } from "./poll.js";
import { STATES } from "./task.js";
import { taskRows } from "./task-rows.js";
import { emptyState, form, loading, pageHeader } from "./widgets.js";

/** @typedef {import("./types.js").TaskPage} TaskPage */

const EXACT_FILTERS = { owner: "Caller", agent: "Agent", contextId: "Context" };
/** The choices of state that the API has as flags. `rejected` also finds a task that went on after a rejected call. */
const FLAGS = ["held", "rejected"];

/** The filters that are set. @param {{get(name: string): unknown}} values */
function filtersOf(values) {
  const names = ["q", "state", ...Object.keys(EXACT_FILTERS)];
  const entries = names.map((name) => [name, String(values.get(name) ?? "").trim()]);
  return /** @type {Record<string, string>} */ (Object.fromEntries(entries.filter(([, value]) => value)));
}

/** @param {Record<string, string>} filters @param {() => unknown} reload */
function filterBar(filters, reload) {
  function apply() {
    const address = link(["tasks"], filtersOf(new FormData(bar)));
    if (location.hash === address) reload();
    else location.hash = address;
  }
  /** @param {string} name @param {string} label @param {import("./dom.js").Attributes} [more] */
  const input = (name, label, more) =>
    h("input", { name, value: filters[name], placeholder: label, "aria-label": label, "data-key": name, ...more });
  const states = Object.entries(STATES).map(([value, { label }]) =>
    h("option", { value, selected: value === filters.state }, label),
  );
  // Nobody types a whole context id: a task's page links here with it, and the search finds a part of one.
  const exact = Object.entries(EXACT_FILTERS).filter(([name]) => name !== "contextId" || filters.contextId);
  const bar = form(
    { class: "filters", role: "search", autocomplete: "off" },
    apply,
    input("q", "Search", { type: "search", placeholder: "Search by text or id", maxlength: 200, "data-entry": true }),
    h(
      "select",
      { name: "state", "aria-label": "State", "data-key": "state", onchange: apply },
      h("option", { value: "" }, "Any state"),
      states,
    ),
    exact.map(([name, label]) => input(name, label)),
    h("button", { class: "button", "data-key": "filter" }, "Filter"),
    Object.keys(filters).length > 0 && h("a", { href: link(["tasks"]) }, "Clear"),
  );
  return bar;
}

/** @param {boolean} filtered */
function nothing(filtered) {
  const advice = "The search reads ids, skills and the start of each request. A caller or agent must be given in full.";
  if (filtered) return emptyState("search", "No task matches", advice);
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
  const search = new URLSearchParams({ ...filters, ...pageQuery(query) });
  if (FLAGS.includes(filters.state)) {
    search.delete("state");
    search.set(filters.state, "true");
  }

  const rows = taskRows(signal);
  const [total, offer] = [h("span", "muted"), h("span", { role: "status" })];
  const [note, pager] = [h("div", "slot", loading()), h("div", "slot row")];
  let isStartingOver = true;

  function startOver() {
    isStartingOver = true;
    return refresh();
  }

  /** @param {TaskPage} page */
  function show({ tasks, nextPageToken, total: matching }) {
    if (isStartingOver || rows.element.hidden) {
      isStartingOver = false;
      rows.replace(tasks);
      update(note, tasks.length === 0, () => tasks.length === 0 && nothing(Object.keys(filters).length > 0));
      fill(pager, pageLinks(["tasks"], query, nextPageToken));
    }
    const others = rows.update(tasks).length;
    const label =
      others === tasks.length && nextPageToken ? "Show the latest tasks" : `Show ${count(others, "more task")}`;
    const button = { type: "button", class: "button", onclick: startOver, "data-key": "more tasks" };
    update(offer, others && label, () => others > 0 && h("button", button, label));
    update(total, matching, () => matching !== undefined && matching > 0 && count(matching, "task"));
  }

  const { trouble, refresh } = poll({
    signal,
    async load() {
      /** @type {TaskPage} */
      const page = await get(`tasks?${search}`, signal);
      if (!isStartingOver) await rows.loadStrays(page.tasks);
      return page;
    },
    show,
    // Each search counts against the user's `requests_per_minute`.
    until: () => Boolean(filters.q),
  });
  const subtitle = me.admin ? "What each caller asked for, and how it went." : "What you asked for, and how it went.";
  return [
    pageHeader("Tasks", subtitle),
    filterBar(filters, startOver),
    trouble,
    h("div", "task-count", total, offer),
    h("div", "card", rows.element, note),
    pager,
  ];
}
