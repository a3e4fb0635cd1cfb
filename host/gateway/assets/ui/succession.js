// A task may ask one thing after another, on cards that look alike. Whoever was reading one that has gone without
// their doing must ask to see the next, or they could decide it in the belief that it is still the first.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { steady } from "./steady.js";
import { answererOf } from "./task.js";

/** @typedef {import("./types.js").Task} Task */

/**
 * For each task, the call or question that this user was last shown and has not settled.
 * @type {Map<string, {request: string | undefined, uncover?: () => void}>}
 */
const unsettled = new Map();

/** @param {Task} task @param {string | undefined} request */
function whatBecameOf(task, request) {
  const decision = task.metadata?.decisions?.find(({ call }) => call === request);
  if (decision) return `${decision.by} ${decision.approved ? "approved" : "rejected"} the call that was here.`;
  const history = task.history ?? [];
  const place = history.findIndex(({ messageId }) => messageId === request);
  const answer = place < 0 ? undefined : history[place + 1];
  const answerer = answer?.role === "ROLE_USER" && answererOf(task, answer);
  return answerer ? `${answerer} answered the question that was here.` : "What was here waits no more.";
}

/**
 * The card, or a cover that gives way to it.
 * @param {Task} task @param {string | undefined} request The id of the card's call or question. An account has none,
 *   since it is connected on another page.
 * @param {HTMLElement} card
 */
export function inTurn(task, request, card) {
  function shown() {
    if (request) unsettled.set(task.id, { request });
    else unsettled.delete(task.id);
    return card;
  }
  const before = unsettled.get(task.id);
  if (!before || before.request === request) return shown();

  function uncover() {
    const hadFocus = cover.contains(document.activeElement);
    if (cover.isConnected) cover.replaceWith(shown());
    if (hadFocus) card.focus({ preventScroll: true });
  }
  const title = "The task has moved on";
  const text = h(
    "p",
    { class: "text muted", role: "status" },
    `${whatBecameOf(task, before.request)} The task now waits for something else.`,
  );
  const cover = h(
    "article",
    { class: "card attention stack", "aria-label": title },
    h("header", {}, icon("alert"), h("div", {}, h("h2", {}, title), text)),
    h("div", "decision aside", h("button", { type: "button", class: "button", onclick: uncover }, "Show it")),
  );
  before.uncover = uncover;
  return steady(cover);
}

/** Says that this user has settled it. Polling may have brought the next one already. @param {Task} task @param {string | undefined} request */
export function markSettled(task, request) {
  const entry = unsettled.get(task.id);
  if (entry?.request !== request) return;
  unsettled.delete(task.id);
  entry?.uncover?.();
}
