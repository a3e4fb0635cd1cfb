// A task's question, with a form for the answer.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { partsView } from "./parts.js";
import { schemaForm, submitOnCtrlEnter } from "./schema-form.js";
import { steady } from "./steady.js";
import { inTurn, markSettled } from "./succession.js";
import { attempt, form, textBox, warning } from "./widgets.js";

/** @typedef {import("./types.js").Answer} Answer */

/** Says why an answer got a 409. It goes outside the card, which is about to go. @param {Error} error */
export const notTakenNotice = ({ message }) => warning(`This answer was not taken: ${message}`);

/** @param {import("./types.js").Task} task @param {(answer: Answer) => Promise<unknown>} send Rejects if it was not taken. */
export function questionCard(task, send) {
  const { messageId, parts = [], metadata = {} } = task.status.message ?? {};
  const fields = metadata.schema ? schemaForm(metadata.schema, "Answer") : null;
  const text = textBox({ "aria-label": "Answer", placeholder: "Your answer", required: true });
  text.addEventListener("input", () => text.setCustomValidity(text.value.trim() ? "" : "Write an answer, or decline."));
  const outcome = h("div", "slot");

  /** @param {Answer} given */
  async function answer(given) {
    // Naming the question keeps this card from answering a later one of the same task.
    await send({ ...given, question: messageId });
    markSettled(task, messageId);
  }
  const decline = () => attempt(card, outcome, () => answer({ decline: true }));

  const card = form(
    {
      class: "card attention stack",
      "aria-label": "Question",
      tabindex: -1,
      onkeydown: fields ? submitOnCtrlEnter : undefined,
    },
    () => attempt(card, outcome, () => answer(fields ? { data: fields.read() } : { text: text.value })),
    h("header", {}, icon("question"), h("div", {}, h("h2", {}, "The task has a question"), partsView(parts))),
    fields?.element ?? text,
    outcome,
    h(
      "div",
      "decision",
      h("button", { type: "button", class: "button", onclick: decline }, "Decline"),
      h("button", "button primary", "Send answer"),
    ),
  );
  return inTurn(task, messageId, steady(card));
}
