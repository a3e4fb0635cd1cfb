// The Approvals page: every call that waits for this user's decision, and the decisions so far.

import { link } from "./address.js";
import { decisionHistory } from "./decisions.js";
import { h, update, updateList } from "./dom.js";
import { loadHeld, oldestFirst } from "./held-calls.js";
import { heldCard, lateCard } from "./held-card.js";
import { poll } from "./poll.js";
import { heldOf } from "./task.js";
import { emptyState, loading, pageHeader } from "./widgets.js";

/** @typedef {import("./types.js").Task} Task */

/** @param {Task} task */
const callOf = (task) => heldOf(task)?.id;

/** @param {import("./types.js").Visit} visit */
function waitingCalls({ me, signal }) {
  const list = h("div", "slot stack narrow");
  const note = h("div", "slot", loading());

  /** @type {Task[]} */
  let shown = [];
  /** @type {Awaited<ReturnType<typeof loadHeld>>} */
  let latest;
  /**
   * The calls that were settled before this user's decision arrived. Each stays until it is dismissed.
   * @type {Map<string | undefined, {task: Task, error: import("./api.js").ApiError}>}
   */
  const missed = new Map();

  async function decided() {
    shown = [];
    await refresh();
    // On a card and not on its button, so that a second Enter approves nothing unread.
    if (document.activeElement === document.body) list.querySelector("article")?.focus();
  }

  const nothing = () =>
    emptyState(
      "approvals",
      "Nothing is waiting for you",
      "A call appears here when a policy holds it, such as ",
      h("code", {}, "builtin:rules"),
      " with ",
      h("code", {}, 'confirm = ["files__write_*"]'),
      ".",
    );

  /** @param {Task} task */
  function card(task) {
    const call = callOf(task);
    /** @param {import("./api.js").ApiError} error */
    function late(error) {
      missed.set(call, { task, error });
      show(latest);
      const heir = list.children[shown.findIndex((other) => callOf(other) === call)];
      if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
    }
    function dismiss() {
      missed.delete(call);
      return decided();
    }
    const error = missed.get(call)?.error;
    const element = error ? lateCard(task, error, dismiss) : heldCard(task, me, { decided, late, standalone: true });
    return element ?? h("div", "slot");
  }

  /** @param {typeof latest} held */
  function show(held) {
    latest = held;
    const { tasks, more } = held;
    const wanted = [
      ...tasks.filter((task) => !missed.has(callOf(task))),
      ...[...missed.values()].map(({ task }) => task),
    ];
    wanted.sort(oldestFirst);
    // A call that someone else has decided keeps its place under the pointer, or a click could hit the next one.
    const kept = list.matches(":hover") ? shown : [];
    shown = [...kept, ...wanted.filter((task) => !kept.some((old) => callOf(old) === callOf(task)))];
    updateList(list, shown, card, (task) => [callOf(task), missed.has(callOf(task))]);
    const live = new Set(wanted.map(callOf));
    for (const [place, task] of shown.entries()) list.children[place].toggleAttribute("inert", !live.has(callOf(task)));
    update(note, [wanted.length === 0, more], () =>
      wanted.length
        ? more && h("p", "muted", "More calls are waiting. They appear as you decide these.")
        : h("div", "card", nothing()),
    );
  }

  const { trouble, refresh } = poll({ signal, load: () => loadHeld(signal), show });
  return [trouble, list, note];
}

/** @param {import("./types.js").Visit} visit */
export function approvalsPage(visit) {
  const onHistory = visit.path[0] === "history";
  /** @param {string} label @param {string[]} path @param {boolean} isCurrent */
  const tab = (label, path, isCurrent) =>
    h("a", { href: link(["approvals", ...path]), "aria-current": isCurrent && "page", "data-key": label }, label);
  const tabs = h(
    "nav",
    { class: "segments", "aria-label": "Approvals" },
    tab("Waiting", [], !onHistory),
    tab("History", ["history"], onHistory),
  );
  const subtitle = onHistory
    ? "The calls that you have approved or rejected."
    : "Calls that a policy holds. An approval covers these exact arguments, once.";
  return [pageHeader("Approvals", subtitle, tabs), ...(onHistory ? decisionHistory(visit) : waitingCalls(visit))];
}
