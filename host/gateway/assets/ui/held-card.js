// One held call, with what an approver needs to decide it.

import { link } from "./address.js";
import { post } from "./api.js";
import { h } from "./dom.js";
import { capitalised, moment } from "./format.js";
import { icon } from "./icons.js";
import { jsonView } from "./json.js";
import { requestOf, taskRoute } from "./task.js";
import { attempt, facts, toast } from "./widgets.js";

/**
 * Nothing, unless the task holds a call. With `standalone`, the card also says whose task that is.
 * @param {import("./types.js").Task} task @param {import("./types.js").Me} me
 * @param {{decided: () => unknown, standalone?: boolean}} options
 */
export function heldCard(task, me, { decided, standalone }) {
  const held = task.metadata?.waiting;
  if (!held) return null;
  const reason = h("input", { "aria-label": "Reason", placeholder: "Reason (optional)", autocomplete: "off" });
  const outcome = h("div", "slot");

  /** @param {"approve" | "reject"} action @returns {Promise<void>} */
  const decide = (action) =>
    attempt(controls, outcome, async () => {
      // Naming the call keeps this click from deciding a later one of the same task.
      await post(taskRoute(task.id, action), { call: held.id, reason: reason.value.trim() || undefined });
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
  return h(
    "article",
    { class: "card attention stack", "aria-label": `Held call to ${held.tool}`, "data-row": standalone, tabindex: -1 },
    h("header", {}, icon("approvals"), h("div", {}, h("h2", "mono", held.tool), h("p", "text muted", held.summary))),
    facts({
      Caller: standalone && task.owner,
      Protocol: held.protocol?.toUpperCase(),
      Held: moment(task.status.timestamp),
      Expires: held.expires && moment(held.expires),
      Task: standalone && h("a", { href: link(["tasks", task.id]) }, requestOf(task).title),
    }),
    jsonView(held.arguments),
    outcome,
    me.admin || me.approve ? controls : h("p", "muted", "This call waits for an approver."),
  );
}
