// One held call, with what an approver needs to decide it.

import { link } from "./address.js";
import { ApiError, post } from "./api.js";
import { h } from "./dom.js";
import { capitalised, moment, shortId } from "./format.js";
import { icon } from "./icons.js";
import { jsonView } from "./json.js";
import { steady } from "./steady.js";
import { inTurn, markSettled } from "./succession.js";
import { heldOf, requestOf, taskRoute } from "./task.js";
import { attempt, facts, toast, warning } from "./widgets.js";

/** @typedef {import("./types.js").Task} Task */
/** @typedef {import("./types.js").Me} Me */

/** Who decided what, when and why. @param {import("./types.js").Decision} decision */
export const decisionWords = ({ by, approved, at, reason }) => [
  h("strong", {}, `${by} ${approved ? "approved" : "rejected"} this call `),
  moment(at),
  reason ? `: ${reason}` : ".",
];

/** What a 409 says became of a call. @param {ApiError} error */
export function endingWords({ message, extra }) {
  if (extra?.decision) return decisionWords(extra.decision);
  const [words, time] = message.split(/ at (?=\d{4}-\S+$)/);
  return time ? [`${capitalised(words)} `, moment(time), "."] : [`${capitalised(words)}.`];
}

/** Tells an approver whose decision came too late what had happened. @param {ApiError} error */
export const lateNotice = (error) => warning("Your decision came too late. ", endingWords(error));

/** Why a policy holds a call. Several lines are several reasons. @param {string} summary */
export function reasons(summary) {
  const lines = summary.split("\n").filter((line) => line.trim());
  if (lines.length < 2) return h("p", "text muted", summary);
  const items = lines.map((line) => h("li", "text", line));
  return h("ul", { class: "reasons", "aria-label": "Why it is held" }, items);
}

/**
 * The call, above `footer`. With `standalone`, it also names its task.
 * @param {Task} task @param {import("./types.js").Held} held @param {boolean | undefined} standalone
 * @param {import("./dom.js").Child[]} footer
 */
export function callCard(task, held, standalone, ...footer) {
  const label = `Held call to ${held.tool}`;
  const { title } = requestOf(task);
  const card = h(
    "article",
    { class: "card attention stack", "aria-label": label, "data-row": standalone, "data-key": held.id, tabindex: -1 },
    h("header", {}, icon("approvals"), h("div", {}, h("h2", "mono", held.tool), reasons(held.summary))),
    facts({
      "Asked by": held.caller ?? task.owner,
      Protocol: held.protocol?.toUpperCase(),
      Held: moment(task.status.timestamp),
      Expires: held.expires && moment(held.expires),
      Task: standalone && h("a", { href: link(["tasks", task.id]) }, title === held.tool ? shortId(task.id) : title),
    }),
    jsonView(held.arguments),
    ...footer,
  );
  return steady(card);
}

/** Whom the call waits for, if this user may not decide it. @param {Task} task @param {Me} me */
function otherDecider(task, me) {
  // A streamed task does not say, but is always the user's own.
  if (task.mayDecide ?? me.decidesOwn) return undefined;
  return me.admin || me.approve ? "another approver" : "an approver";
}

/**
 * Nothing, unless the task holds a call. `late` must tell of a decision that came too late, since this card is about
 * to go. A `standalone` card is in a list, where a task's next call never takes the place of its last.
 * @param {Task} task @param {Me} me
 * @param {{decided: () => unknown, late: (error: ApiError) => unknown, standalone?: boolean}} options
 */
export function heldCard(task, me, { decided, late, standalone }) {
  const held = heldOf(task);
  if (!held) return null;
  const other = otherDecider(task, me);
  if (other) return callCard(task, held, standalone, h("p", "muted", `This call waits for ${other}.`));

  const outcome = h("div", "slot");
  const reason = h("input", {
    "aria-label": "Reason",
    placeholder: "Reason (optional)",
    autocomplete: "off",
    enterkeyhint: "next",
    onkeydown: offerChoice,
  });

  /** A reason does not say which way it goes, so Enter only leads on to the buttons. @param {KeyboardEvent} event */
  function offerChoice(event) {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    reject.focus();
    toast("Now choose Reject or Approve");
  }

  /** @param {"approve" | "reject"} action @returns {Promise<void>} */
  const decide = (action) =>
    attempt(controls, outcome, async () => {
      try {
        // Naming the call keeps this click from deciding a later one of the same task.
        await post(taskRoute(task.id, action), { call: held.id, reason: reason.value.trim() || undefined });
      } catch (error) {
        if (error instanceof ApiError && error.status === 409) return late(error);
        throw error;
      }
      markSettled(task, held.id);
      toast(`${action === "approve" ? "Approved" : "Rejected"} ${held.tool}`);
      await decided();
    });

  /** @param {"approve" | "reject"} action @param {string} classes @param {import("./icons.js").IconName} symbol */
  const button = (action, classes, symbol) =>
    h("button", { type: "button", class: classes, onclick: () => decide(action) }, icon(symbol), capitalised(action));

  const reject = button("reject", "button danger", "cross");
  const controls = h("div", "decision", reason, h("div", "row", reject, button("approve", "button primary", "check")));
  const card = callCard(task, held, standalone, outcome, controls);
  return standalone ? card : inTurn(task, held.id, card);
}
