// Loads the calls that wait for an approver, and keeps their number in the navigation.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { poll } from "./poll.js";

const MAX_SHOWN = 100;
const counter = h("span", "counter");

/** @param {import("./types.js").Task} a @param {import("./types.js").Task} b */
export const oldestFirst = (a, b) => a.status.timestamp.localeCompare(b.status.timestamp);

/** The tasks that hold a call, oldest first, and whether there are more. @param {AbortSignal} [signal] */
export async function loadHeld(signal) {
  /** @type {import("./types.js").Task[]} */
  const tasks = [];
  let pageToken = "";
  // A page may be short, because an approver sees only the calls that it may decide.
  do {
    const query = new URLSearchParams({ held: "true", ...(pageToken && { pageToken }) });
    const page = await get(`tasks?${query}`, signal);
    tasks.push(...page.tasks);
    pageToken = page.nextPageToken;
  } while (pageToken && tasks.length < MAX_SHOWN);
  fill(counter, tasks.length > 0 && `${tasks.length}${pageToken ? "+" : ""}`);
  tasks.sort(oldestFirst);
  return { tasks, more: Boolean(pageToken) };
}

/** @param {AbortSignal} signal */
export function heldCounter(signal) {
  fill(counter);
  poll({ signal, load: () => loadHeld(signal), show: () => {}, pause: 5000 });
  return counter;
}
