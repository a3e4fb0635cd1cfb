// What an A2A task says of itself.

import { webUrl } from "./address.js";
import { capitalised, shortId } from "./format.js";
import { textOf } from "./parts.js";
import { badge, failureNotice } from "./widgets.js";

/** @typedef {import("./types.js").Task} Task */

/** The states as an operator thinks of them. `held` is a working task that waits for an approver.
 * @type {Record<string, {label: string, tone: import("./widgets.js").Tone}>} */
export const STATES = {
  submitted: { label: "Queued", tone: "neutral" },
  working: { label: "Working", tone: "busy" },
  held: { label: "Needs approval", tone: "waiting" },
  "input-required": { label: "Needs an answer", tone: "waiting" },
  "auth-required": { label: "Needs credentials", tone: "waiting" },
  completed: { label: "Completed", tone: "good" },
  failed: { label: "Failed", tone: "bad" },
  canceled: { label: "Canceled", tone: "neutral" },
  rejected: { label: "Rejected", tone: "bad" },
};

/** The call that it holds for an approver. @param {Task} task */
export const heldOf = ({ metadata }) => (metadata?.waiting?.kind === "consent" ? undefined : metadata?.waiting);

/** The account that it waits for. @param {Task} task */
export const consentOf = ({ metadata }) => (metadata?.waiting?.kind === "consent" ? metadata.waiting : undefined);

/** Whose account it waits for: the owner's, or the operator's for a keyless caller on loopback. @param {Task} task */
export const personOf = (task) => webUrl(consentOf(task)?.url)?.searchParams.get("for") ?? task.owner ?? "its caller";

/** @param {Task} task */
export function stateOf(task) {
  const state = task.status.state.replace("TASK_STATE_", "").toLowerCase().replaceAll("_", "-");
  return state === "working" && heldOf(task) ? "held" : state;
}

/** @param {Task} task */
export const hasEnded = (task) => ["completed", "failed", "canceled", "rejected"].includes(stateOf(task));

/** @param {Task} task */
export const isAsking = (task) => stateOf(task) === "input-required";

/** @param {Task} task */
export const needsCredentials = (task) => stateOf(task) === "auth-required";

/** @param {Task} task */
export const answerOf = (task) => (task.artifacts ?? []).flatMap((artifact) => artifact.parts);

/** Who sent one of its messages from the caller's side. @param {Task} task @param {import("./types.js").Message} message */
export const answererOf = (task, { messageId }) =>
  new Map(Object.entries(task.metadata?.answeredBy ?? {})).get(messageId) ?? task.owner;

/** @param {string} id @param {string} [action] */
export const taskRoute = (id, action) => `tasks/${encodeURIComponent(id)}${action ? `/${action}` : ""}`;

/** @param {Task} task */
export function stateBadge(task) {
  const state = stateOf(task);
  return badge(STATES[state]?.label ?? capitalised(state), STATES[state]?.tone);
}

/** @param {string} text */
function oneLine(text) {
  const line = text.slice(0, 400).replace(/\s+/g, " ").trim();
  return line.length > 140 ? `${line.slice(0, 139)}…` : line;
}

/** The skill that its first message names, with the arguments as `detail`, or else that message. @param {Task} task */
export function requestOf(task) {
  const { parts = [], metadata = {} } = task.history?.[0] ?? {};
  const data = JSON.stringify(parts.find((part) => "data" in part)?.data) ?? "";
  const words = oneLine(textOf(parts) || (data === "{}" ? "" : data));
  const isSkill = typeof metadata.skill === "string" && metadata.skill !== "ai_chat";
  return isSkill
    ? { title: oneLine(metadata.skill), detail: words }
    : { title: words || `Task ${shortId(task.id)}`, detail: "" };
}

/** Why it failed, if it did. @param {Task} task */
export function taskFailure(task) {
  if (!["failed", "rejected"].includes(stateOf(task))) return null;
  const parts = task.status.message?.parts ?? [];
  const details = /** @type {{kind?: string} | undefined} */ (parts.find((part) => part.data)?.data);
  return failureNotice(textOf(parts) || "The task failed, and gave no reason.", details?.kind);
}
