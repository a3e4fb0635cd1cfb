// The callers and memories that have labels, with what brought each, and the button that clears them.

import { get, post } from "./api.js";
import { fill, h, update, updateList } from "./dom.js";
import { capitalised, moment } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { steady } from "./steady.js";
import { actionButton, badge, emptyState, loading, toast } from "./widgets.js";

/** @typedef {import("./types.js").Labelled} Labelled */

const KINDS = {
  caller: {
    scope: "A caller's MCP and REST calls",
    caution:
      "This is safe only once each of its clients has begun a new conversation. Otherwise a model that still " +
      "has a stranger's text can act on it, and nobody is asked.",
  },
  memory: {
    scope: "An agent's memory",
    caution:
      "This is safe only once you have emptied the memory, or read all that is in it. Clearing deletes nothing " +
      "there, and what it recalls will then count as trusted and not private.",
  },
};

/** @param {string} label @param {import("./widgets.js").Tone} tone @param {Labelled["private"]} source */
function sourceRow(label, tone, source) {
  if (!source) return null;
  // What was stored before there were labels has no time.
  const when = h("dd", "figure hint", Date.parse(source.at) > 0 && moment(source.at));
  return h("div", {}, h("dt", {}, badge(label, tone)), h("dd", "mono text", source.description), when);
}

/** @param {Labelled} labelled @param {() => Promise<unknown>} refresh */
function labelCard(labelled, refresh) {
  const kind = labelled.memory ? "memory" : "caller";
  const name = labelled[kind];
  const [outcome, controls] = [h("div", "slot"), h("div", "stack")];
  // The button that asks and the one that backs out share a key, so the focus never lands on the one that clears.
  const harmless = { class: "button", "data-key": `clear ${kind} ${name}` };

  async function clear() {
    await post("labels/clear", { [kind]: name });
    toast(`Cleared the labels of ${name}`);
    await refresh();
  }

  async function offer() {
    fill(controls, h("div", "decision", actionButton(harmless, outcome, confirm, "Clear…")));
  }

  async function confirm() {
    const text = h("p", {}, h("strong", {}, `Clear the labels of ${name}? `), KINDS[kind].caution);
    const buttons = [
      actionButton({ class: "button danger" }, outcome, clear, "Clear labels"),
      actionButton(harmless, outcome, offer, "Keep them"),
    ];
    const caution = h("div", { class: "notice waiting", role: "alert" }, icon("alert"), text);
    fill(controls, caution, h("div", "decision", buttons));
  }

  offer();
  const sources = [
    sourceRow("Untrusted", "waiting", labelled.untrusted),
    sourceRow("Private", "neutral", labelled.private),
  ];
  const card = h(
    "article",
    { class: "card panel", "aria-label": `${capitalised(kind)} ${name}`, "data-row": true, tabindex: -1 },
    h("header", {}, h("h2", "label-holder", name), h("span", "hint", KINDS[kind].scope)),
    h("div", "padded stack", h("dl", "label-sources", sources), outcome, controls),
  );
  return steady(card);
}

const nothing = () =>
  emptyState(
    "label",
    "No caller or memory has labels",
    "A caller appears here once its MCP or REST calls have read a stranger's text or private data. ",
    "A chat keeps labels of its own, and a new one begins with none.",
  );

/** @param {import("./types.js").Visit} visit */
export function labelList({ signal }) {
  const [list, note] = [h("div", "slot stack narrow"), h("div", "slot", loading())];
  const { trouble, refresh } = poll({
    signal,
    load: () => get("labels", signal),
    /** @param {{labels: Labelled[]}} listing */
    show({ labels }) {
      updateList(list, labels, (labelled) => labelCard(labelled, refresh));
      update(note, labels.length, () => !labels.length && h("div", "card", nothing()));
    },
  });
  return [trouble, list, note];
}
