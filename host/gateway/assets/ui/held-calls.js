// Loads the calls that wait for an approver, and keeps their number in the navigation.

import { get } from "./api.js";
import { h, update } from "./dom.js";
import { number } from "./format.js";
import { poll } from "./poll.js";

const MAX_PAGE = 100;
const counter = h("span", "counter");

/** @param {string} text */
const showCount = (text) => update(counter, text, () => text !== "0" && text);

/**
 * The `limit` tasks that have held a call the longest, and whether there are more. Only an admin is told the `total`.
 * @param {number} limit @param {AbortSignal} signal
 */
export async function loadHeld(limit, signal) {
  /** @type {import("./types.js").Task[]} */
  const tasks = [];
  /** @type {import("./types.js").TaskPage | undefined} */
  let page;
  do {
    const pageSize = String(Math.min(limit - tasks.length, MAX_PAGE));
    const query = new URLSearchParams({ held: "true", order: "oldest", pageSize });
    if (page?.nextPageToken) query.set("pageToken", page.nextPageToken);
    page = /** @type {import("./types.js").TaskPage} */ (await get(`tasks?${query}`, signal));
    tasks.push(...page.tasks);
  } while (page.nextPageToken && tasks.length < limit);

  const more = Boolean(page.nextPageToken);
  const known = page.total ?? tasks.length;
  // The list may load more than the navigation does, and the two must not take turns.
  showCount(page.total === undefined && (more || known > MAX_PAGE) ? `${MAX_PAGE}+` : number(known));
  return { tasks, more, total: page.total };
}

/** @param {AbortSignal} signal */
export function heldCounter(signal) {
  showCount("0");
  let limit = MAX_PAGE;
  poll({
    signal,
    load: () => loadHeld(limit, signal),
    show({ total }) {
      // Whoever is told the total need not load the calls in order to count them.
      if (total !== undefined) limit = 1;
    },
    pause: 5000,
  });
  return counter;
}
