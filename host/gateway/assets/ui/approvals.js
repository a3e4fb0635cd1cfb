// The Approvals page: every call that waits for this user's decision.

import { h, update, updateList } from "./dom.js";
import { loadHeld } from "./held-calls.js";
import { heldCard } from "./held-card.js";
import { poll } from "./poll.js";
import { emptyState, loading, pageHeader } from "./widgets.js";

/** @typedef {import("./types.js").Task} Task */

/** @param {Task} task */
const callOf = (task) => task.metadata?.waiting?.id;

/** @param {import("./types.js").Visit} visit */
export function approvalsPage({ me, signal }) {
  const list = h("div", "slot stack narrow");
  const note = h("div", "slot", loading());

  /** @type {Task[]} */
  let shown = [];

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

  const { trouble, refresh } = poll({
    signal,
    load: () => loadHeld(signal),
    show({ tasks, more }) {
      // A call that someone else has decided keeps its place under the pointer, or a click could hit the next one.
      const kept = list.matches(":hover") ? shown : [];
      shown = [...kept, ...tasks.filter((task) => !kept.some((old) => callOf(old) === callOf(task)))];
      updateList(list, shown, (task) => heldCard(task, me, { decided, standalone: true }) ?? h("div", "slot"), callOf);
      const waiting = new Set(tasks.map(callOf));
      for (const [place, task] of shown.entries())
        list.children[place].toggleAttribute("inert", !waiting.has(callOf(task)));
      update(note, [tasks.length === 0, more], () =>
        tasks.length
          ? more && h("p", "muted", "More calls are waiting. They appear as you decide these.")
          : h("div", "card", nothing()),
      );
    },
  });
  return [
    pageHeader("Approvals", "Calls that a policy holds. An approval covers these exact arguments, once."),
    trouble,
    list,
    note,
  ];
}
