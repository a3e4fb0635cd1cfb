// The Approvals page: every call that waits for this user's decision, the decisions so far, and the labels.

import { link } from "./address.js";
import { decisionHistory } from "./decisions.js";
import { h, update, updateList } from "./dom.js";
import { loadHeld, oldestFirst } from "./held-calls.js";
import { heldCard, lateCard } from "./held-card.js";
import { labelList } from "./labels.js";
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
      h("code", {}, "builtin:flow"),
      ", or ",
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

const TABS = [
  {
    title: "Waiting",
    path: [],
    subtitle: "Calls that a policy holds. An approval covers these exact arguments, once.",
    open: waitingCalls,
  },
  {
    title: "History",
    path: ["history"],
    subtitle: "The calls that you have approved or rejected.",
    open: decisionHistory,
  },
  {
    title: "Labels",
    path: ["labels"],
    subtitle: "What callers and memories have read. A policy may hold their calls until you clear that.",
    open: labelList,
    forAdmins: true,
  },
];

/** @param {import("./types.js").Visit} visit */
export function approvalsPage(visit) {
  const tabs = TABS.filter((tab) => visit.me.admin || !tab.forAdmins);
  const current = tabs.find(({ path }) => path[0] === visit.path[0]) ?? tabs[0];
  const links = tabs.map((tab) => {
    const href = link(["approvals", ...tab.path]);
    return h("a", { href, "aria-current": tab === current && "page", "data-key": tab.title }, tab.title);
  });
  const switcher = h("nav", { class: "segments", "aria-label": "Approvals" }, links);
  return [pageHeader("Approvals", current.subtitle, switcher), ...current.open(visit)];
}
