// The pages, and who may open each.

import { accountsPage } from "./accounts.js";
import { approvalsPage } from "./approvals.js";
import { overviewPage } from "./overview.js";
import { playgroundPage } from "./playground.js";
import { pluginsPage } from "./plugins.js";
import { taskPage } from "./task-page.js";
import { tasksPage } from "./tasks.js";
import { upstreamsPage } from "./upstreams.js";
import { usagePage } from "./usage.js";

/**
 * @typedef {object} Page
 * @property {import("./icons.js").IconName} name Its address, and its icon.
 * @property {string} title
 * @property {string} key Opens it, after `g`.
 * @property {(me: import("./types.js").Me) => boolean} allows
 * @property {(visit: import("./types.js").Visit) => import("./dom.js").Child} open
 */

/** @type {Page[]} */
export const PAGES = [
  { name: "overview", title: "Overview", key: "o", allows: (me) => me.admin, open: overviewPage },
  { name: "playground", title: "Playground", key: "p", allows: () => true, open: playgroundPage },
  {
    name: "tasks",
    title: "Tasks",
    key: "t",
    allows: (me) => me.admin || me.name !== null,
    open: (visit) => (visit.path.length ? taskPage(visit) : tasksPage(visit)),
  },
  { name: "usage", title: "Usage", key: "s", allows: (me) => me.admin || me.name !== null, open: usagePage },
  { name: "approvals", title: "Approvals", key: "a", allows: (me) => me.admin || me.approve, open: approvalsPage },
  { name: "accounts", title: "Accounts", key: "c", allows: (me) => me.name !== null, open: accountsPage },
  { name: "plugins", title: "Plugins", key: "l", allows: (me) => me.admin, open: pluginsPage },
  { name: "upstreams", title: "Upstreams", key: "u", allows: (me) => me.admin, open: upstreamsPage },
];

/** @param {import("./types.js").Me} me */
export const homePage = (me) => (me.admin ? "overview" : me.approve ? "approvals" : "playground");
