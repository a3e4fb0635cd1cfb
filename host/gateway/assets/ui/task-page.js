// One task: where it stands, what it waits for, what it did, and what was said.

import { link } from "./address.js";
import { ApiError, get, now, post } from "./api.js";
import { consentCard } from "./consent-card.js";
import { fill, h, update } from "./dom.js";
import { duration, moment, shortId, tokens } from "./format.js";
import { endingWords, heldCard, lateNotice } from "./held-card.js";
import { icon } from "./icons.js";
import { textOf } from "./parts.js";
import { poll } from "./poll.js";
import { notTakenNotice, questionCard } from "./question-card.js";
import {
  hasEnded,
  isAsking,
  needsCredentials,
  requestOf,
  stateBadge,
  stateOf,
  taskFailure,
  taskRoute,
} from "./task.js";
import { transcript } from "./task-messages.js";
import { waterfall } from "./waterfall.js";
import { attempt, copyButton, emptyState, facts, loading, panel, toast, warning } from "./widgets.js";

/** @typedef {import("./types.js").Task} Task */
/** @typedef {import("./types.js").Step} Step */

/** @param {Task} task @param {Step[]} steps */
function taskFacts(task, steps) {
  const usage = task.metadata?.usage;
  const took = steps.length > 0 && hasEnded(task) && Date.parse(task.status.timestamp) - steps[0].started / 1000;
  const context = link(["tasks"], { contextId: task.contextId });
  return facts({
    State: stateBadge(task),
    Caller: task.owner,
    Agent: task.agent,
    Updated: moment(task.status.timestamp),
    Took: took !== false && duration(Math.max(took, 0)),
    Tokens: usage && tokens(usage),
    Context: h("a", { class: "mono clip", href: context, title: task.contextId }, shortId(task.contextId)),
    Task: [
      h("span", { class: "mono", title: task.id }, shortId(task.id)),
      copyButton("Copy the task's id", () => task.id),
    ],
  });
}

/** Who canceled it, and what that may not have stopped. @param {Task} task @param {Step[] | undefined} steps Only an admin has them. */
function cancelNotice(task, steps) {
  const by = task.metadata?.canceledBy;
  const who = h("strong", {}, by ? `${by} canceled this task.` : "This task was canceled.");
  const cutOff = [...new Set(steps?.filter((step) => step.mayHaveTakenEffect).map((step) => step.name))];
  if (cutOff.length)
    return warning(who, " What was under way may have taken effect: ", h("code", {}, cutOff.join(", ")));
  const caveat = !steps && " If a call was under way, it may have taken effect.";
  return h("div", "notice", h("p", "text", who, caveat));
}

/** Whether nothing happens in it until a person acts. @param {Task} task */
const isParked = (task) => isAsking(task) || needsCredentials(task) || stateOf(task) === "held";

/** @param {import("./types.js").Visit} visit */
export function taskPage({ me, path: [id], signal }) {
  const header = h("header", "page-header", h("h1", {}, "Task"));
  const summary = h("div", "slot");
  const outcome = h("div", "slot");
  const situation = h("div", "slot");
  const timeline = waterfall();
  const messages = h("div");
  const body = h("div", "stack", loading());

  /** @param {Task} task */
  const mayAct = (task) => me.admin || task.owner === me.name;

  function cancelButton() {
    const cancel = async () => {
      await post(taskRoute(id, "cancel"));
      toast("Canceled the task");
      await refresh();
    };
    const button = h("button", { type: "button", class: "button danger" }, icon("stop"), "Cancel task");
    button.addEventListener("click", () => attempt(button, outcome, cancel));
    return button;
  }

  /** @param {import("./types.js").Answer} answer */
  async function sendAnswer(answer) {
    fill(outcome);
    try {
      await post(taskRoute(id, "answer"), answer);
    } catch (error) {
      if (error instanceof ApiError && error.status === 409) {
        fill(outcome, notTakenNotice(error));
        await refresh();
      }
      throw error;
    }
    await refresh();
  }

  /** An approver sees another caller's task only while it holds a call. @param {Task} task */
  function afterDecision(task) {
    fill(outcome);
    return mayAct(task) ? refresh() : location.assign(link(["approvals"]));
  }

  /** @param {ApiError} error */
  async function late(error) {
    fill(outcome, lateNotice(error));
    await refresh();
  }

  /** @param {Task} task @param {Step[] | undefined} steps */
  function situationOf(task, steps) {
    if (stateOf(task) === "canceled") return cancelNotice(task, steps);
    if (isAsking(task)) return questionCard(task, sendAnswer);
    if (needsCredentials(task)) return consentCard(task, me, sendAnswer);
    if (stateOf(task) === "held") return heldCard(task, me, { decided: () => afterDecision(task), late });
    const note = textOf(task.status.message?.parts);
    return taskFailure(task) ?? (note && h("p", "notice text", note));
  }

  /** What became of the call is all that an approver may know once it waits no more. @param {ApiError} ending */
  function showSettled(ending) {
    const back = h("a", { href: link(["approvals"]) }, "See what is waiting.");
    const note = emptyState("approvals", "This call no longer waits", endingWords(ending), " ", back);
    fill(body, outcome, h("div", "card", note));
  }

  /** @returns {Promise<{task?: Task, steps?: Step[], ending?: ApiError}>} */
  async function load() {
    try {
      const task = await get(taskRoute(id), signal);
      // After the task, so that one which has ended comes with all its steps.
      return { task, steps: me.admin ? (await get(taskRoute(id, "steps"), signal)).steps : undefined };
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.status === 409) return { ending: error };
      // Polling ends here, so what is shown would stay, with its buttons.
      if ([403, 404].includes(error.status)) fill(body);
      throw error;
    }
  }

  const { trouble, refresh } = poll({
    signal,
    load,
    pause: (data) => (data?.task && isParked(data.task) ? 3000 : 1000),
    until: ({ task }) => !task || hasEnded(task),
    show({ task, steps, ending }) {
      if (ending) showSettled(ending);
      if (!task) return;
      update(body, null, () => [
        summary,
        outcome,
        situation,
        me.admin && timeline.element,
        panel("Messages", null, messages),
      ]);
      update(header, hasEnded(task), () => [
        h("h1", {}, requestOf(task).title),
        !hasEnded(task) && mayAct(task) && cancelButton(),
      ]);
      update(summary, [task.status, task.metadata?.usage], () => taskFacts(task, steps ?? []));
      update(situation, [stateOf(task), task.status.message, task.metadata?.waiting], () => situationOf(task, steps));
      update(messages, [task.history, task.artifacts, task.metadata?.decisions], () => transcript(task));
      timeline.show(steps ?? [], hasEnded(task) ? Date.parse(task.status.timestamp) : now(), !hasEnded(task));
    },
  });
  return [h("a", { class: "back", href: link(["tasks"]) }, icon("chevron"), "All tasks"), header, trouble, body];
}
