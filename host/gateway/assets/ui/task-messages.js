// What was said in a task, and by whom.

import { h } from "./dom.js";
import { partsView } from "./parts.js";
import { answererOf, answerOf } from "./task.js";

/** @param {string} who @param {import("./dom.js").Child} what */
const entry = (who, what) => h("div", {}, h("dt", { class: "clip", title: who }, who), h("dd", {}, what));

/** @param {import("./types.js").Task} task */
export function transcript(task) {
  const messages = (task.history ?? []).map((message, place) => {
    if (message.role !== "ROLE_USER") return entry("Question", partsView(message.parts));
    // The first message answers nothing, whatever its metadata says.
    const isDeclined = place > 0 && message.metadata?.decline === true;
    return entry(
      answererOf(task, message) ?? "Caller",
      isDeclined ? h("p", "muted", "Declined") : partsView(message.parts),
    );
  });
  const decisions = (task.metadata?.decisions ?? []).map(({ by, approved, tool, reason }) =>
    entry(by, h("p", "text", approved ? "Approved " : "Rejected ", h("code", {}, tool), reason && `: ${reason}`)),
  );
  const answer = answerOf(task);
  return h("dl", "transcript", messages, decisions, answer.length > 0 && entry("Answer", partsView(answer)));
}
