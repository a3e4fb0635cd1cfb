// One task: where it stands, what it waits for, what it did, and what was said.

import { link } from "./address.js";
import { ApiError, get, now, post } from "./api.js";
import { consentCard } from "./consent-card.js";
import { fill, h, update } from "./dom.js";
import { duration, moment, tokens } from "./format.js";
import { heldCard, lateNotice } from "./held-card.js";
import { icon } from "./icons.js";
import { partsView, textOf } from "./parts.js";
import { poll } from "./poll.js";
import { questionCard } from "./question-card.js";
import {
  answerOf,
  hasEnded,
  isAsking,
  needsCredentials,
  requestOf,
  stateBadge,
  stateOf,
  taskFailure,
  taskRoute,
} from "./task.js";
import { waterfall } from "./waterfall.js";
import { attempt, copyButton, emptyState, facts, loading, panel, toast } from "./widgets.js";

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
    Context: h("a", { class: "mono", href: context, title: task.contextId }, task.contextId.slice(0, 8)),
    Task: [
      h("span", { class: "mono", title: task.id }, task.id.slice(0, 8)),
      copyButton("Copy the task's id", () => task.id),
    ],
  });
}

/** @param {Task} task */
function transcript(task) {
  /** @param {string} who @param {import("./dom.js").Child} what */
  const entry = (who, what) => h("div", {}, h("dt", "clip", who), h("dd", {}, what));
  const messages = (task.history ?? []).map(({ role, parts }) =>
    entry(role === "ROLE_USER" ? (task.owner ?? "Caller") : "Question", partsView(parts)),
  );
  const decisions = (task.metadata?.decisions ?? []).map(({ by, approved, tool, reason }) =>
    entry(by, h("p", "text", approved ? "Approved " : "Rejected ", h("code", {}, tool), reason && `: ${reason}`)),
  );
  const answer = answerOf(task);
  return h("dl", "transcript", messages, decisions, answer.length > 0 && entry("Answer", partsView(answer)));
}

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
    await post(taskRoute(id, "answer"), answer);
    await refresh();
  }

  /** An approver sees another caller's task only while it holds a call. @param {Task} task */
  const afterDecision = (task) => (mayAct(task) ? refresh() : location.assign(link(["approvals"])));

  /** @param {ApiError} error */
  async function late(error) {
    fill(outcome, lateNotice(error));
    await refresh();
  }

  /** @param {Task} task */
  function situationOf(task) {
    if (isAsking(task)) return questionCard(task, sendAnswer);
    if (needsCredentials(task)) return consentCard(task, me, sendAnswer);
    if (stateOf(task) === "held") return heldCard(task, me, { decided: () => afterDecision(task), late });
    const note = textOf(task.status.message?.parts);
    return taskFailure(task) ?? (note && h("p", "notice text", note));
  }

  /** What became of the call, which is all that an approver may know once it waits no more. */
  let ending = "";

  /** @param {unknown} error */
  function unlessSettled(error) {
    if (!(error instanceof ApiError && error.status === 409)) throw error;
    ending = error.message;
    return undefined;
  }

  function showSettled() {
    const back = h("a", { href: link(["approvals"]) }, "See what is waiting.");
    const note = emptyState("approvals", "This call no longer waits", `${ending}. `, back);
    fill(body, outcome, h("div", "card", note));
  }

  /** @returns {Promise<{task?: Task, steps: Step[]}>} */
  async function load() {
    /** @type {Task | undefined} */
    const task = await get(taskRoute(id), signal).catch(unlessSettled);
    // After the task, so that one which has ended comes with all its steps.
    /** @type {Step[]} */
    const steps = me.admin ? (await get(taskRoute(id, "steps"), signal)).steps : [];
    return { task, steps };
  }

  const { trouble, refresh } = poll({
    signal,
    load,
    pause: 1000,
    until: ({ task }) => !task || hasEnded(task),
    show({ task, steps }) {
      if (!task) return showSettled();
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
      update(summary, [task.status, task.metadata?.usage], () => taskFacts(task, steps));
      update(situation, [stateOf(task), task.status.message, task.metadata?.waiting], () => situationOf(task));
      update(messages, [task.history, task.artifacts, task.metadata?.decisions], () => transcript(task));
      timeline.show(steps, hasEnded(task) ? Date.parse(task.status.timestamp) : now(), !hasEnded(task));
    },
  });
  return [h("a", { class: "back", href: link(["tasks"]) }, icon("chevron"), "All tasks"), header, trouble, body];
}
