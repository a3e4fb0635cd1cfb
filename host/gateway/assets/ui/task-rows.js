// The rows of the task list. The gateway puts the task that changed last first, so a list that followed it would
// shuffle under the pointer. These rows change in place, and other tasks join them only when the user asks.

import { link } from "./address.js";
import { ApiError, get } from "./api.js";
import { h, update } from "./dom.js";
import { count, moment, number, shortId } from "./format.js";
import { hasEnded, requestOf, stateBadge, taskRoute } from "./task.js";
import { badge } from "./widgets.js";

/** @typedef {import("./types.js").Task} Task */

/** How many tasks that have left the gateway's page are loaded one by one at each poll. */
const STRAYS_PER_POLL = 4;

const COLUMNS = {
  Request: "",
  State: "",
  Caller: "",
  Agent: "wide-only",
  Id: "wide-only",
  Tokens: "figure wide-only",
  Updated: "figure",
};

/** Its link stays the same element, so that a click on it outlasts a change. @param {Task} first */
function taskRow(first) {
  const { title, detail } = requestOf(first);
  const opener = h(
    "a",
    { href: link(["tasks", first.id]), class: "clip", "data-row": true, "data-key": first.id },
    title,
    detail && h("span", "mono muted", ` ${detail}`),
  );
  const [rejections, state] = [h("span", "slot remark bad"), h("td")];
  const [spent, updated] = [h("td", "figure wide-only"), h("td", "figure")];
  const row = {
    element: h(
      "tr",
      {},
      h("td", "task-title", h("div", {}, opener, rejections)),
      state,
      h("td", "clip", first.owner),
      h("td", "clip wide-only", first.agent),
      h("td", "mono wide-only", shortId(first.id)),
      spent,
      updated,
    ),
    mayChange: true,
    /** @param {Task} task */
    show(task) {
      const { usage, decisions = [], waiting } = task.metadata ?? {};
      const rejected = decisions.filter(({ approved }) => !approved).length;
      row.mayChange = !hasEnded(task);
      update(rejections, rejected, () => rejected > 0 && `${count(rejected, "call")} rejected`);
      update(state, [task.status.state, waiting?.kind], () => stateBadge(task));
      update(spent, usage, () => usage && number(usage.input + usage.output));
      update(updated, task.status.timestamp, () => moment(task.status.timestamp));
    },
    /** An approver sees another caller's task only while it holds a call. */
    lose() {
      row.mayChange = false;
      update(state, null, () => badge("No longer waits"));
    },
  };
  row.show(first);
  return row;
}

/** @param {AbortSignal} signal */
export function taskRows(signal) {
  const headings = Object.entries(COLUMNS).map(([title, classes]) => h("th", { class: classes, scope: "col" }, title));
  const body = h("tbody");
  const element = h("table", { class: "task-table", hidden: true }, h("thead", {}, h("tr", {}, headings)), body);
  /** The one that was loaded on its own the longest ago comes first. @type {Map<string, ReturnType<typeof taskRow>>} */
  let rows = new Map();

  /** @param {string} id @param {ReturnType<typeof taskRow>} row */
  async function loadStray(id, row) {
    rows.delete(id);
    rows.set(id, row);
    try {
      row.show(await get(taskRoute(id), signal));
    } catch (error) {
      if (!(error instanceof ApiError && [404, 409].includes(error.status))) throw error;
      row.lose();
    }
  }

  return {
    element,
    /** @param {Task[]} tasks */
    replace(tasks) {
      rows = new Map(tasks.map((task) => [task.id, taskRow(task)]));
      body.replaceChildren(...[...rows.values()].map((row) => row.element));
      element.hidden = tasks.length === 0;
    },
    /** Brings the rows up to date, and gives the tasks that have none. @param {Task[]} tasks */
    update(tasks) {
      for (const task of tasks) rows.get(task.id)?.show(task);
      return tasks.filter(({ id }) => !rows.has(id));
    },
    /** Brings some of the unfinished rows that are not among these tasks up to date. @param {Task[]} tasks */
    async loadStrays(tasks) {
      const strays = [...rows].filter(([id, row]) => row.mayChange && !tasks.some((task) => task.id === id));
      await Promise.all(strays.slice(0, STRAYS_PER_POLL).map(([id, row]) => loadStray(id, row)));
    },
  };
}
