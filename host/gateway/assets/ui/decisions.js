// The calls that this user has approved or rejected, newest first.

import { link } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { moment, shortId } from "./format.js";
import { reasons } from "./held-card.js";
import { icon } from "./icons.js";
import { jsonView } from "./json.js";
import { pageLinks, pageQuery } from "./pager.js";
import { poll } from "./poll.js";
import { badge, emptyState, facts, loading } from "./widgets.js";

/** @typedef {import("./types.js").PastDecision} PastDecision */

/** @param {PastDecision} decision @param {import("./types.js").Me} me */
function decisionRow({ task, owner, agent, call, approved, reason, at }, me) {
  const [asker, id] = [call.caller ?? owner, h("span", { class: "mono", title: task }, shortId(task))];
  const summary = h(
    "summary",
    { "data-row": true },
    icon("chevron"),
    approved ? badge("Approved", "good") : badge("Rejected", "bad"),
    h("strong", "mono clip", call.tool),
    h("span", "muted clip wide-only", asker),
    h("span", "figure muted", moment(at)),
  );
  const about = facts({
    "Asked by": asker,
    Agent: agent,
    // An approver sees another caller's task only while it holds a call.
    Task: me.admin || owner === me.name ? h("a", { href: link(["tasks", task]) }, id) : id,
    Reason: reason && h("span", "text", reason),
  });
  const details = h("div", "padded stack", call.summary && reasons(call.summary), about, jsonView(call.arguments));
  return h("li", {}, h("details", {}, summary, details));
}

/** @param {import("./types.js").Visit} visit */
export function decisionHistory({ me, query, signal }) {
  const search = new URLSearchParams(pageQuery(query));
  const body = h("div", "stack narrow", loading());

  const { trouble } = poll({
    signal,
    load: () => get(`decisions?${search}`, signal),
    until: () => true,
    /** @param {{decisions: PastDecision[], nextPageToken?: string}} page */
    show({ decisions, nextPageToken: next }) {
      // They come in the order in which their tasks last changed.
      decisions.sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
      const rows = decisions.map((decision) => decisionRow(decision, me));
      const list = rows.length
        ? h("ul", { class: "decisions", "aria-label": "Your decisions" }, rows)
        : emptyState("approvals", "No decisions", "A call appears here once you have approved or rejected it.");
      fill(body, h("div", "card", list), h("div", "slot row", pageLinks(["approvals", "history"], query, next)));
    },
  });
  return [trouble, body];
}
