// The calls that wait for this user, oldest first. New ones join at the end, and one that someone else settles keeps
// its place, so that no other call slides under the user's finger.

import { ApiError, get } from "./api.js";
import { fill, h, update, updateList } from "./dom.js";
import { number } from "./format.js";
import { loadHeld } from "./held-calls.js";
import { callCard, decisionWords, endingWords, heldCard } from "./held-card.js";
import { poll } from "./poll.js";
import { heldOf, stateOf, taskRoute } from "./task.js";
import { emptyState, loading } from "./widgets.js";

/** @typedef {import("./types.js").Task} Task */
/**
 * @typedef {object} Entry
 * @property {Task} task
 * @property {import("./types.js").Held} held
 * @property {HTMLElement} card
 * @property {"waiting" | "settled" | "missed"} standing It is `missed` if the user's decision came late.
 */

const BATCH = 100;
const GONE = "This call no longer waits.";

/** What became of a call that has left the list. @param {Entry} entry @param {AbortSignal} signal */
async function endingOf({ task, held }, signal) {
  try {
    /** @type {Task} */
    const latest = await get(taskRoute(task.id), signal);
    const decision = latest.metadata?.decisions?.find(({ call }) => call === held.id);
    if (decision) return decisionWords(decision);
    return stateOf(latest) === "canceled" ? `${latest.metadata?.canceledBy ?? "Its caller"} canceled the task.` : GONE;
  } catch (error) {
    // This is how an approver is told, but of the task's last call, which may be a later one.
    const isTold = error instanceof ApiError && error.status === 409;
    return isTold && (error.extra?.decision?.call ?? held.id) === held.id ? endingWords(error) : GONE;
  }
}

const nothing = () =>
  emptyState(
    "approvals",
    "Nothing is waiting for you",
    "A call appears here when a policy holds it, such as ",
    h("code", {}, "builtin:flow"),
    ", or ",
    h("code", {}, "builtin:rules"),
    " with ",
    h("code", {}, 'confirm = ["files__write_*"]'),
    ".",
  );

/** @param {import("./types.js").Visit} visit */
export function heldList({ me, signal }) {
  const [list, note] = [h("div", "slot stack narrow"), h("div", "slot stack narrow", loading())];
  /** By the id of the call, in the order shown. @type {Map<string, Entry>} */
  const entries = new Map();
  let limit = BATCH;

  const draw = () =>
    updateList(
      list,
      [...entries.values()],
      ({ card }) => card,
      ({ held, standing }) => [held.id, standing],
    );

  /** @param {Entry} entry */
  function remove({ held, card }) {
    const heir = card.nextElementSibling ?? card.previousElementSibling;
    const hadFocus = card.contains(document.activeElement);
    entries.delete(held.id);
    draw();
    // On a card and not on its button, so that a second Enter approves nothing unread.
    if (hadFocus && heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  }

  /** Puts words in the place of a card's buttons. @param {Entry} entry @param {"settled" | "missed"} standing @param {HTMLElement} words */
  function close(entry, standing, words) {
    const hadFocus = entry.card.contains(document.activeElement);
    const dismiss = h("button", { type: "button", class: "button", onclick: () => remove(entry) }, "Dismiss");
    const card = callCard(entry.task, entry.held, true, h("div", "decision aside", dismiss, words));
    card.classList.add(standing);
    card.style.minHeight = `${entry.card.getBoundingClientRect().height}px`;
    Object.assign(entry, { card, standing });
    draw();
    if (hadFocus) card.focus({ preventScroll: true });
  }

  /** @param {Entry} entry */
  async function settledElsewhere(entry) {
    const words = h("p", { class: "text", role: "status" }, GONE);
    close(entry, "settled", words);
    fill(words, await endingOf(entry, signal));
  }

  /** @param {Task} task @param {import("./types.js").Held} held */
  function add(task, held) {
    /** @param {ApiError} error */
    function late(error) {
      const words = h("p", { class: "text", role: "alert" }, "Your decision came too late. ", endingWords(error));
      close(entry, "missed", words);
    }
    function decided() {
      remove(entry);
      return refresh();
    }
    const card = heldCard(task, me, { decided, late, standalone: true });
    /** @type {Entry} */
    const entry = { task, held, card: card ?? h("div"), standing: "waiting" };
    entries.set(held.id, entry);
  }

  function showMore() {
    limit += BATCH;
    return refresh();
  }

  /** @param {Awaited<ReturnType<typeof loadHeld>>} held */
  function show({ tasks, more, total }) {
    const waiting = new Set(tasks.map((task) => heldOf(task)?.id));
    // A call that is newer than all of these may only have been pushed out by an older one.
    const horizon = more ? Date.parse(tasks[tasks.length - 1].status.timestamp) : Number.POSITIVE_INFINITY;
    for (const entry of [...entries.values()]) {
      if (waiting.has(entry.held.id) || Date.parse(entry.task.status.timestamp) > horizon) continue;
      // One that is below the screen is nobody's target, and its going moves nothing in view.
      const isInSight = entry.card.getBoundingClientRect().top < innerHeight;
      if (!isInSight && entry.standing !== "missed") entries.delete(entry.held.id);
      else if (entry.standing === "waiting") settledElsewhere(entry);
    }
    for (const task of tasks) {
      const held = heldOf(task);
      if (held && !entries.has(held.id)) add(task, held);
    }
    draw();

    const rest = total === undefined ? "More calls are waiting." : `${number(total - tasks.length)} more waiting.`;
    const button = () =>
      h("button", { type: "button", class: "button", onclick: showMore, "data-key": "more" }, "Show more");
    update(note, [tasks.length === 0, more && rest], () =>
      tasks.length ? more && h("div", "row", button(), h("span", "muted", rest)) : h("div", "card", nothing()),
    );
  }

  const { trouble, refresh } = poll({ signal, load: () => loadHeld(limit, signal), show });
  return [trouble, list, note];
}
