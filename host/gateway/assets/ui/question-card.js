// A task's question, with a form for the answer.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { partsView } from "./parts.js";
import { schemaForm } from "./schema-form.js";
import { attempt, form, textBox } from "./widgets.js";

/** @param {import("./types.js").Task} task @param {(answer: import("./types.js").Answer) => Promise<unknown>} send */
export function questionCard(task, send) {
  const { messageId, parts = [], metadata = {} } = task.status.message ?? {};
  const fields = metadata.schema ? schemaForm(metadata.schema, "Answer") : null;
  const text = textBox({ "aria-label": "Answer", placeholder: "Your answer", required: true });
  const outcome = h("div", "slot");
  // Naming the question keeps this card from answering a later one of the same task.
  const answer = (/** @type {import("./types.js").Answer} */ given) => send({ ...given, question: messageId });
  const decline = () => attempt(card, outcome, () => answer({ decline: true }));

  const card = form(
    { class: "card attention stack", "aria-label": "Question" },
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
  return card;
}
