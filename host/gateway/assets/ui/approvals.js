// The Approvals page: every call that waits for this user's decision, the decisions so far, and the labels.

import { link } from "./address.js";
import { decisionHistory } from "./decisions.js";
import { h } from "./dom.js";
import { heldList } from "./held-list.js";
import { labelList } from "./labels.js";
import { pageHeader } from "./widgets.js";

const TABS = [
  {
    title: "Waiting",
    path: [],
    subtitle: "Calls that a policy holds, oldest first. An approval covers these exact arguments, once.",
    open: heldList,
  },
  {
    title: "History",
    path: ["history"],
    subtitle: "The calls that you have approved or rejected.",
    open: decisionHistory,
  },
  {
    title: "Labels",
    path: ["labels"],
    subtitle: "What callers and memories have read. A policy may hold their calls until you clear that.",
    open: labelList,
    forAdmins: true,
  },
];

/** @param {import("./types.js").Visit} visit */
export function approvalsPage(visit) {
  const tabs = TABS.filter((tab) => visit.me.admin || !tab.forAdmins);
  const current = tabs.find(({ path }) => path[0] === visit.path[0]) ?? tabs[0];
  const links = tabs.map((tab) => {
    const href = link(["approvals", ...tab.path]);
    return h("a", { href, "aria-current": tab === current && "page", "data-key": tab.title }, tab.title);
  });
  const switcher = h("nav", { class: "segments", "aria-label": "Approvals" }, links);
  return [pageHeader("Approvals", current.subtitle, switcher), ...current.open(visit)];
}
