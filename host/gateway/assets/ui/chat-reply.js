// One message and the agent's side of it: its tool calls, its questions and held calls, and its streamed answer.

import { link } from "./address.js";
import { ApiError, get, post, stream } from "./api.js";
import { toolCalls } from "./chat-calls.js";
import { consentCard } from "./consent-card.js";
import { fill, focusFirstField, h, isWriting, update } from "./dom.js";
import { tokens } from "./format.js";
import { heldCard, lateNotice } from "./held-card.js";
import { markdownView } from "./markdown.js";
import { appended, partsView, textOf } from "./parts.js";
import { poll } from "./poll.js";
import { notTakenNotice, questionCard } from "./question-card.js";
import { answerOf, hasEnded, isAsking, needsCredentials, stateBadge, stateOf, taskFailure, taskRoute } from "./task.js";
import { errorNotice } from "./widgets.js";

/** @typedef {Answer & {contextId?: string, taskId?: string}} Message */
/** @typedef {AsyncIterable<import("./types.js").StreamEvent>} Events */
/** @typedef {import("./types.js").Answer} Answer */
/** @typedef {import("./types.js").Task} Task */
/** @typedef {import("./types.js").Part} Part */

/** @type {Record<string, string>} */
const ACTIVITIES = { thinking: "Thinking", recalling: "Recalling", searching: "Searching" };

/** @param {string} text */
const saidView = (text) => h("p", "said text", text);

/** A question or an answer from a task's history. @param {import("./types.js").Message} message */
function earlierView({ role, parts }) {
  if (role !== "ROLE_USER") return partsView(parts);
  return saidView(textOf(parts) || JSON.stringify(parts.find((part) => "data" in part)?.data) || "Declined");
}

/**
 * `began` is told of the task as soon as there is one.
 * @param {import("./types.js").Me} me @param {string} agent @param {AbortSignal} signal @param {(task: Task) => void} began
 */
export function reply(me, agent, signal, began) {
  const [steps, words] = [h("div", "slot parts"), h("div", "slot")];
  const [situation, outcome] = [h("div", "slot"), h("div", "slot")];
  const footer = h("div", "row hint", h("span", "activity", "Sending"));
  const calls = toolCalls(me);
  /** Settles with nothing if the message never becomes a task. @type {PromiseWithResolvers<Task | undefined>} */
  const accepted = Promise.withResolvers();
  /** @type {Task | undefined} */
  let task;
  /** @type {Part[]} */
  let answer = [];
  let request = "";
  let activity = "Working";
  let isStreamed = false;
  let isAnswering = false;
  let nextDrawing = 0;
  /** Ends `follow` with the stream that an answer has opened. @type {(events: Events) => void} */
  let streamOn = () => {};
  let refresh = async () => {};

  /** The answer to `/TOOL ARGUMENTS` is that tool's own text, and no Markdown. @param {Part[]} parts */
  const answerView = (parts) => partsView(parts, request.startsWith("/") ? undefined : markdownView);

  /** Once for each frame, however many pieces have come. */
  function showAnswer() {
    cancelAnimationFrame(nextDrawing);
    nextDrawing = requestAnimationFrame(() => update(words, answer, () => answer.length > 0 && answerView(answer)));
  }

  /** Gives the stream once the gateway has taken the message. @param {Message} message @returns {Promise<Events>} */
  async function openStream(message) {
    const events = stream("messages", { ...message, agent: agent || undefined }, signal);
    const { done, value } = await events.next();
    return (async function* () {
      if (!done) yield value;
      yield* events;
    })();
  }

  /** @param {Task} asker @param {Answer} given */
  async function sendAnswer(asker, given) {
    isAnswering = true;
    const events = await openStream({ ...given, contextId: asker.contextId, taskId: asker.id })
      .catch((error) => {
        if (error instanceof ApiError && error.status === 409) steps.append(notTakenNotice(error));
        throw error;
      })
      .finally(() => {
        isAnswering = false;
      });
    const said = given.decline ? "Declined" : (given.text ?? JSON.stringify(given.data));
    steps.append(partsView(asker.status.message?.parts ?? []), saidView(said));
    update(situation, null, () => null);
    streamOn(events);
  }

  /** @param {Task} shown */
  function situationOf(shown) {
    const send = (/** @type {Answer} */ given) => sendAnswer(shown, given);
    if (isAsking(shown)) return questionCard(shown, send);
    if (needsCredentials(shown)) return consentCard(shown, me, send);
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
    showAnswer();
    calls.markUnfinished(shown, isStreamed);
    const asked = (isAsking(shown) || needsCredentials(shown)) && shown.status;
    update(situation, [state, shown.metadata?.waiting, asked], () => situationOf(shown));
    // The rest of a message that is being typed, and its Enter, would answer the question.
    if (isNewQuestion && !isWriting()) focusFirstField(situation);
    update(footer, [state, note, usage], () => [
      state === "working" ? h("span", "activity clip", note) : state !== "completed" && stateBadge(shown),
      (me.admin || me.name) && h("a", { href: link(["tasks", shown.id]), "data-key": shown.id }, "Open task"),
      usage && h("span", {}, `Tokens: ${tokens(usage)}`),
    ]);
  }

  /** @param {string} taskId @param {import("./types.js").Progress} progress */
  function step(taskId, progress) {
    activity = ACTIVITIES[progress.step] ?? "Working";
    if (progress.step === "tool-result") calls.end(progress);
    if (progress.step !== "tool-call") return;
    // What the model wrote before a call is no part of its answer, but is worth keeping in view.
    if (answer.length) steps.append(answerView(answer));
    answer = [];
    steps.append(calls.begin(taskId, progress));
  }

  /** @param {import("./types.js").StreamEvent} event */
  function take({ task: whole, statusUpdate, artifactUpdate }) {
    if (whole && !task) {
      accepted.resolve(whole);
      began(whole);
    }
    if (whole) [task, answer] = [whole, answerOf(whole)];
    if (!task) return;
    if (artifactUpdate) answer = appended(artifactUpdate.append ? answer : [], artifactUpdate.artifact.parts ?? []);
    if (statusUpdate?.metadata?.progress) step(task.id, statusUpdate.metadata.progress);
    show(statusUpdate ? { ...task, status: statusUpdate.status, metadata: statusUpdate.metadata } : task);
  }

  /**
   * With no stream open, asks for the task until it ends or the user's answer opens one, which is returned.
   * @param {string} id @returns {Promise<Events | undefined>}
   */
  function follow(id) {
    const following = new AbortController();
    return new Promise((resolve) => {
      streamOn = resolve;
      const polling = poll({
        signal: AbortSignal.any([signal, following.signal]),
        load: () => get(taskRoute(id), signal),
        show(latest) {
          if (isAnswering) return;
          take({ task: latest });
          if (hasEnded(latest)) resolve(undefined);
        },
        pause: 1000,
      });
      refresh = polling.refresh;
      fill(outcome, polling.trouble);
    }).finally(() => following.abort());
  }

  /** @param {Events | Promise<Events>} events */
  async function listen(events) {
    isStreamed = true;
    try {
      for await (const event of await events) take(event);
    } catch (error) {
      // A stream that breaks is no failure, since the task goes on and `follow` finds it.
      if (!task) fill(outcome, errorNotice(error));
    }
    if (!task) fill(footer);
    isStreamed = false;
  }

  /** Gives the task when it has ended, or nothing if there never was one. */
  async function finish() {
    accepted.resolve(task);
    while (task && !hasEnded(task) && !signal.aborted) {
      const events = await follow(task.id);
      if (events) await listen(events);
    }
    element.classList.add("ended");
    return task;
  }

  /** @param {{text: string, contextId?: string}} message */
  async function run(message) {
    request = message.text;
    steps.append(saidView(request));
    await listen(openStream(message));
    return finish();
  }

  /** Shows a task from before the page was loaded, and follows it if it goes on. @param {Task} earlier */
  function resume(earlier) {
    const { history = [], status } = earlier;
    request = textOf(history[0]?.parts);
    steps.append(...history.filter(({ messageId }) => messageId !== status.message?.messageId).map(earlierView));
    take({ task: earlier });
    return finish();
  }

  async function stop() {
    const stopped = await accepted.promise;
    if (stopped) await post(taskRoute(stopped.id, "cancel"), {}, signal);
    if (!isStreamed) await refresh();
  }

  const element = h("div", "reply", steps, words, situation, outcome, footer);
  return { element, run, resume, stop, request: () => request };
}
