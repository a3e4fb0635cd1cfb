// The agent's side of one message: its tool calls, its questions and held calls, and its streamed answer.

import { link } from "./address.js";
import { ApiError, get, post, stream } from "./api.js";
import { consentCard } from "./consent-card.js";
import { fill, focusFirstField, h, update } from "./dom.js";
import { tokens } from "./format.js";
import { heldCard, lateNotice } from "./held-card.js";
import { icon } from "./icons.js";
import { jsonView } from "./json.js";
import { appended, partsView, textOf } from "./parts.js";
import { poll } from "./poll.js";
import { questionCard } from "./question-card.js";
import { answerOf, hasEnded, isAsking, needsCredentials, stateBadge, stateOf, taskFailure, taskRoute } from "./task.js";
import { attempt, errorNotice, failureNotice } from "./widgets.js";

/** @typedef {{text: string, question?: string}} Words */

/** @typedef {import("./types.js").Task} Task */

/** @type {Record<string, string>} */
const ACTIVITIES = { thinking: "Thinking", recalling: "Recalling", searching: "Searching" };

/** @param {import("./types.js").Progress} call */
function toolCall({ tool = "", arguments: given }) {
  const mark = h("span", { class: "mark busy", role: "img", "aria-label": "Running" }, icon("clock"));
  const preview = h("span", "mono muted clip", JSON.stringify(given)?.slice(0, 200));
  const element = h(
    "details",
    "tool-call",
    h("summary", {}, mark, h("strong", "mono", tool), preview),
    jsonView(given),
  );
  /** @param {string} [error] */
  function end(error) {
    mark.className = `mark ${error ? "bad" : "good"}`;
    mark.ariaLabel = error ? "Failed" : "Done";
    fill(mark, icon(error ? "cross" : "check"));
    if (error) element.append(failureNotice(error));
    element.open ||= Boolean(error);
  }
  /** For a call that ended while no stream was open to say how. */
  function abandon() {
    if (!mark.classList.contains("busy")) return;
    mark.className = "mark neutral";
    mark.ariaLabel = "Ended";
    fill(mark, icon("stop"));
  }
  return { element, end, abandon };
}

/** @param {import("./types.js").Me} me @param {AbortSignal} signal */
export function reply(me, signal) {
  const [steps, words, situation, outcome] = [
    h("div", "slot parts"),
    h("div", "slot"),
    h("div", "slot"),
    h("div", "slot"),
  ];
  const footer = h("div", "row hint", h("span", "activity", "Sending"));
  /** @type {Map<string | undefined, ReturnType<typeof toolCall>>} */
  const calls = new Map();
  /** @type {Task | undefined} */
  let task;
  /** @type {import("./types.js").Part[]} */
  let answer = [];
  let activity = "Working";
  /** Ends `follow` with a text that answers the task's question. @type {(answer: Words) => void} */
  let answerByMessage = () => {};
  let refresh = async () => {};

  /** @param {import("./types.js").Answer} given */
  async function sendAnswer(given) {
    // Text can go as a message, which streams on. Anything else has its own route.
    if (task && given.text === undefined) await post(taskRoute(task.id, "answer"), given, signal);
    const said = given.decline ? "Declined" : (given.text ?? JSON.stringify(given.data));
    steps.append(partsView(task?.status.message?.parts ?? []), h("p", "said text", said));
    update(situation, null, () => null);
    if (given.text === undefined) await refresh();
    else answerByMessage({ text: given.text, question: given.question });
  }

  /** @param {Task} shown */
  function situationOf(shown) {
    if (isAsking(shown)) return questionCard(shown, sendAnswer);
    if (needsCredentials(shown)) return consentCard(shown, me, sendAnswer);
    return (
      heldCard(shown, me, { decided() {}, late: (error) => steps.append(lateNotice(error)) }) ?? taskFailure(shown)
    );
  }

  /** @param {Task} shown */
  function show(shown) {
    const isNewQuestion = isAsking(shown) && !situation.querySelector("form");
    task = shown;
    const [state, usage] = [stateOf(shown), shown.metadata?.usage];
    const note = textOf(shown.status.message?.parts) || activity;
    update(words, answer, () => answer.length > 0 && partsView(answer));
    const request = (isAsking(shown) || needsCredentials(shown)) && shown.status;
    update(situation, [state, shown.metadata?.waiting, request], () => situationOf(shown));
    if (isNewQuestion) focusFirstField(situation);
    update(footer, [state, note, usage], () => [
      state === "working" ? h("span", "activity clip", note) : state !== "completed" && stateBadge(shown),
      (me.admin || me.name) && h("a", { href: link(["tasks", shown.id]), "data-key": shown.id }, "Open task"),
      usage && h("span", {}, `Tokens: ${tokens(usage)}`),
    ]);
  }

  /** @param {import("./types.js").Progress} progress */
  function step(progress) {
    activity = ACTIVITIES[progress.step] ?? "Working";
    if (progress.step === "tool-result") calls.get(progress.id)?.end(progress.error);
    if (progress.step !== "tool-call") return;
    // What the model wrote before a call is no part of its answer, but is worth keeping in view.
    if (answer.length) steps.append(partsView(answer));
    answer = [];
    const call = toolCall(progress);
    calls.set(progress.id, call);
    steps.append(call.element);
  }

  /** @param {import("./types.js").StreamEvent} event */
  function take({ task: whole, statusUpdate, artifactUpdate }) {
    if (whole) [task, answer] = [whole, answerOf(whole)];
    if (!task) return;
    if (artifactUpdate) answer = appended(artifactUpdate.append ? answer : [], artifactUpdate.artifact.parts ?? []);
    if (statusUpdate?.metadata?.progress) step(statusUpdate.metadata.progress);
    show(statusUpdate ? { ...task, status: statusUpdate.status, metadata: statusUpdate.metadata } : task);
  }

  /**
   * With no stream open, asks for the task until it ends or the user answers it with a text, which is returned.
   * @param {string} id @returns {Promise<Words | undefined>}
   */
  function follow(id) {
    const following = new AbortController();
    return new Promise((resolve) => {
      answerByMessage = resolve;
      const polling = poll({
        signal: AbortSignal.any([signal, following.signal]),
        load: () => get(taskRoute(id), signal),
        show(latest) {
          take({ task: latest });
          if (hasEnded(latest)) resolve(undefined);
        },
        pause: 1000,
      });
      refresh = polling.refresh;
      fill(outcome, polling.trouble);
    }).finally(() => following.abort());
  }

  /** @param {Words & {contextId?: string, taskId?: string}} message */
  async function listen(message) {
    try {
      for await (const event of stream("messages", message, signal)) take(event);
    } catch (error) {
      // A stream that breaks is no failure, since the task goes on and `follow` finds it.
      if (!task || (error instanceof ApiError && error.status)) steps.append(errorNotice(error));
      if (!task) fill(footer);
    }
  }

  /** Gives the task when it has ended, or nothing if there never was one. @param {{text: string, contextId?: string}} message */
  async function run(message) {
    await listen(message);
    while (task && !hasEnded(task) && !signal.aborted) {
      const words = await follow(task.id);
      if (words) await listen({ ...words, contextId: task.contextId, taskId: task.id });
    }
    for (const call of calls.values()) call.abandon();
    element.classList.add("ended");
    return task;
  }

  const stop = () =>
    attempt(footer, outcome, async () => {
      if (task) await post(taskRoute(task.id, "cancel"), {}, signal);
      await refresh();
    });

  const element = h("div", "reply", steps, words, situation, outcome, footer);
  return { element, run, stop };
}
