// One held call, with what an approver needs to decide it.

import { link } from "./address.js";
import { ApiError, post } from "./api.js";
import { h } from "./dom.js";
import { capitalised, moment } from "./format.js";
import { icon } from "./icons.js";
import { jsonView } from "./json.js";
import { heldOf, requestOf, taskRoute } from "./task.js";
import { attempt, facts, toast } from "./widgets.js";

/** @typedef {import("./types.js").Task} Task */

/** Tells an approver whose decision came too late what had happened. @param {ApiError} error */
export function lateNotice({ message, extra }) {
  const { by, approved, at, reason } = extra?.decision ?? {};
  const before =
    by && at
      ? [
          h("strong", {}, `${by} ${approved ? "approved" : "rejected"} this call `),
          moment(at),
          reason ? `: ${reason}` : ".",
        ]
      : message;
  const text = h("p", "text", "Your decision came too late: ", before);
  return h("div", { class: "notice waiting", role: "alert" }, icon("alert"), text);
}

/** Why a policy holds a call. Several lines are several reasons. @param {string} summary */
export function reasons(summary) {
  const lines = summary.split("\n").filter((line) => line.trim());
  if (lines.length < 2) return h("p", "text muted", summary);
  const items = lines.map((line) => h("li", "text", line));
  return h("ul", { class: "reasons", "aria-label": "Why it is held" }, items);
}

/**
 * The call, above `footer`. With `standalone`, it also names its task.
 * @param {Task} task @param {boolean | undefined} standalone @param {import("./dom.js").Child[]} footer
 */
function callCard(task, standalone, ...footer) {
  const held = heldOf(task);
  if (!held) return null;
  const label = `Held call to ${held.tool}`;
  return h(
    "article",
    { class: "card attention stack", "aria-label": label, "data-row": standalone, "data-key": held.id, tabindex: -1 },
    h("header", {}, icon("approvals"), h("div", {}, h("h2", "mono", held.tool), reasons(held.summary))),
    facts({
      "Asked by": held.caller ?? task.owner,
      Protocol: held.protocol?.toUpperCase(),
      Held: moment(task.status.timestamp),
      Expires: held.expires && moment(held.expires),
      Task: standalone && h("a", { href: link(["tasks", task.id]) }, requestOf(task).title),
    }),
    jsonView(held.arguments),
    ...footer,
  );
}

/** Stands in for the card of a call that was settled first. @param {Task} task @param {ApiError} error @param {() => unknown} dismiss */
export function lateCard(task, error, dismiss) {
  const onclick = (/** @type {MouseEvent} */ event) => event.detail > 1 || dismiss();
  const button = h("button", { type: "button", class: "button", onclick }, "Dismiss");
  return callCard(task, true, h("div", "decision", lateNotice(error), button));
}

/**
 * Nothing, unless the task holds a call. `late` must tell of a decision that came too late, since this card is about
 * to go.
 * @param {Task} task @param {import("./types.js").Me} me
 * @param {{decided: () => unknown, late: (error: ApiError) => unknown, standalone?: boolean}} options
 */
export function heldCard(task, me, { decided, late, standalone }) {
  const held = heldOf(task);
  if (!held) return null;
  const reason = h("input", { "aria-label": "Reason", placeholder: "Reason (optional)", autocomplete: "off" });
  const outcome = h("div", "slot");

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
      toast(`${action === "approve" ? "Approved" : "Rejected"} ${held.tool}`);
      await decided();
    });

  /** @param {"approve" | "reject"} action @param {string} classes @param {import("./icons.js").IconName} symbol */
  function button(action, classes, symbol) {
    // The second half of a double click could land on the card that has just moved into this one's place.
    const onclick = (/** @type {MouseEvent} */ event) => event.detail > 1 || decide(action);
    return h("button", { type: "button", class: classes, onclick }, icon(symbol), capitalised(action));
  }

  const buttons = h(
    "div",
    "row",
    button("reject", "button danger", "cross"),
    button("approve", "button primary", "check"),
  );
  const controls = h("div", "decision", reason, buttons);
  const mayDecide = me.admin || me.approve;
  return callCard(
    task,
    standalone,
    outcome,
    mayDecide ? controls : h("p", "muted", "This call waits for an approver."),
  );
}
