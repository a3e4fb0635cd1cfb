// How an upstream's tools differ from those that were accepted, and the button that accepts them.

import { get, post } from "./api.js";
import { fill, h, update } from "./dom.js";
import { capitalised, count } from "./format.js";
import { icon } from "./icons.js";
import { attempt, badge, toast } from "./widgets.js";

/** @typedef {import("./types.js").Changes} Changes */

/** @type {Record<string, import("./widgets.js").Tone>} */
const TONES = { added: "good", changed: "waiting", removed: "bad" };
/** By a line's first character. @type {Record<string, string>} */
const LINES = { "+": "good", "-": "bad", "@": "muted" };

/** @param {string} name @param {"changes" | "accept"} action */
const route = (name, action) => `upstreams/${encodeURIComponent(name)}/${action}`;

/** @param {string} name @param {AbortSignal} signal @returns {Promise<Changes>} */
export const loadChanges = (name, signal) => get(route(name, "changes"), signal);

/** What the gateway does with changes that nobody has accepted. @param {boolean} [lock] */
export const untilAccepted = (lock) =>
  lock
    ? "New and changed tools are withheld until you accept them."
    : "New and changed tools are served, but their looser hints are not believed until you accept them.";

/** @param {Changes["changes"][number]} change */
function changeView({ tool, protocol, change, diff }) {
  const lines = diff.split(/(?<=\n)/).map((line) => h("span", LINES[line[0]] ?? "", line));
  const title = [h("strong", "mono", tool), h("span", "hint", protocol.toUpperCase())];
  return h("li", "field", h("div", "row", title, badge(capitalised(change), TONES[change])), h("pre", "diff", lines));
}

/**
 * What is shown stays until the user asks for something newer, so that a click accepts nothing unread.
 * @param {string} name @param {() => Promise<unknown>} refresh
 */
export function changesReview(name, refresh) {
  const element = h("div", { class: "slot stack changes", tabindex: -1 });
  const [advice, list, outcome, controls] = [h("p"), h("ul", "stack"), h("div", "slot"), h("div", "decision")];
  /** @type {Changes | undefined} */
  let shown;

  /** @param {Changes | undefined} changes */
  function display(changes) {
    shown = changes;
    fill(outcome);
    fill(list, changes?.changes.map(changeView));
    fill(element, changes && [advice, list, outcome, controls]);
  }

  /** @param {Changes} changes */
  function acceptButton({ digest, changes }) {
    const accept = () =>
      attempt(controls, outcome, async () => {
        try {
          await post(route(name, "accept"), { digest });
          toast(`Accepted ${count(changes.length, "change")} of ${name}`);
          display(undefined);
        } finally {
          await refresh();
        }
      });
    // The second half of a double click could land on a button that has just taken another's place.
    const onclick = (/** @type {MouseEvent} */ event) => event.detail > 1 || accept();
    const label = `Accept ${count(changes.length, "change")}`;
    return [
      h("p", "hint", "Digest ", h("span", "mono", digest)),
      h("button", { type: "button", class: "button primary", onclick }, icon("check"), label),
    ];
  }

  /** @param {Changes} latest */
  function latestButton(latest) {
    const onclick = () => {
      display(latest);
      offer(latest);
      element.focus();
    };
    return [
      h("p", { role: "status" }, "These are no longer the latest changes."),
      h("button", { type: "button", class: "button", onclick }, "Show the latest"),
    ];
  }

  /** @param {Changes} latest */
  function offer(latest) {
    const isShown = latest.digest === shown?.digest;
    update(controls, [latest.digest, isShown], () => (isShown ? acceptButton(latest) : latestButton(latest)));
  }

  /** @param {Changes | undefined} latest @param {boolean} [lock] */
  function show(latest, lock) {
    if (!latest?.changes.length) return display(undefined);
    if (!shown) display(latest);
    update(advice, Boolean(lock), () => [h("strong", {}, "Its tools have changed. "), untilAccepted(lock)]);
    offer(latest);
  }

  return { element, show };
}
