// What comes back from a tool's form: a result, or a task that waits for an answer, an account or an approver.

import { link } from "./address.js";
import { ApiError, get, post } from "./api.js";
import { consentCard } from "./consent-card.js";
import { fill, h, update } from "./dom.js";
import { heldCard, lateNotice } from "./held-card.js";
import { partsView, textOf } from "./parts.js";
import { poll } from "./poll.js";
import { notTakenNotice, questionCard } from "./question-card.js";
import { answerOf, hasEnded, isAsking, needsCredentials, stateBadge, stateOf, taskFailure, taskRoute } from "./task.js";
import { copyButton, panel } from "./widgets.js";

/** @typedef {import("./types.js").Task} Task */

/** @param {import("./types.js").Part[]} parts @param {import("./dom.js").Child} aside */
export function resultPanel(parts, aside) {
  const text = textOf(parts);
  return panel(
    "Result",
    h("div", "row", aside, text && copyButton("Copy the result's text", () => text)),
    h("div", "padded", parts.length ? partsView(parts) : h("p", "muted", "The result is empty.")),
  );
}

/**
 * Follows the task that a call has become. `reveal` scrolls it into view.
 * @param {import("./types.js").Me} me @param {string} id @param {AbortSignal} signal @param {() => void} reveal
 */
export function taskResult(me, id, signal, reveal) {
  const [outcome, view] = [h("div", "slot"), h("div", "stack")];
  /** @param {import("./types.js").Answer} answer @returns {Promise<void>} */
  async function send(answer) {
    fill(outcome);
    await post(taskRoute(id, "answer"), answer).catch(async (error) => {
      if (error instanceof ApiError && error.status === 409) {
        fill(outcome, notTakenNotice(error));
        await refresh();
      }
      throw error;
    });
    await refresh();
  }
  /** @param {ApiError} error */
  const late = (error) => fill(outcome, lateNotice(error));
  /** @param {Task} task */
  function situation(task) {
    if (isAsking(task)) return questionCard(task, send);
    if (needsCredentials(task)) return consentCard(task, me, send);
    if (stateOf(task) !== "completed")
      return heldCard(task, me, { decided: refresh, late }) ?? taskFailure(task) ?? stateBadge(task);
    return resultPanel(answerOf(task), me.name && h("a", { href: link(["tasks", id]) }, "Open task"));
  }
  /** @param {Task} task */
  function show(task) {
    const before = view.firstChild;
    update(view, [task.status, task.metadata?.waiting], () => situation(task));
    // A later change must not pull the page away from a user who has gone on to something else.
    if (!before || (before !== view.firstChild && document.activeElement === document.body)) reveal();
  }
  const { trouble, refresh } = poll({
    signal,
    load: () => get(taskRoute(id), signal),
    show,
    until: hasEnded,
    pause: 1000,
  });
  return [trouble, outcome, view];
}
