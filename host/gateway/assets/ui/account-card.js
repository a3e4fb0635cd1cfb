// One account at an upstream, with the calls that wait for it, and the buttons that connect and disconnect it.

import { leaveFor, link, webUrl } from "./address.js";
import { post, tokenHolder } from "./api.js";
import { h } from "./dom.js";
import { count, moment } from "./format.js";
import { icon } from "./icons.js";
import { requestOf } from "./task.js";
import { actionButton, badge, facts, toast } from "./widgets.js";

/** @typedef {import("./types.js").Account} Account */
/** @typedef {{account: Account, tasks: import("./types.js").Task[], more: boolean}} Standing */

/** @param {Account} account @param {string} action */
const accountRoute = ({ name }, action) => `accounts/${encodeURIComponent(name)}/${action}`;

/** @param {Account} account */
const isElsewhere = (account) => account.url !== null && webUrl(account.url)?.origin !== location.origin;

/** @param {Account} account @param {string} [person] Whom the link was made for. */
async function connect(account, person) {
  // The issuer comes back to the link's origin, and a cookie that is set here would not be sent there.
  const { url } = isElsewhere(account) ? account : await post(accountRoute(account, "connect"), { for: person });
  leaveFor(webUrl(url));
}

/** @param {Account} account */
function elsewhereHint(account) {
  const host = isElsewhere(account) && webUrl(account.url)?.host;
  return host && h("p", "hint", `Accounts are connected at ${host}, where you may have to sign in again.`);
}

/** @param {import("./types.js").Task} task */
function waitingCall(task) {
  const { title, detail } = requestOf(task);
  const attributes = { href: link(["tasks", task.id]), class: "clip", "data-key": task.id };
  const opener = h("a", attributes, title, detail && h("span", "mono muted", ` ${detail}`));
  return h("li", {}, opener, h("span", "figure hint", moment(task.status.timestamp)));
}

/** Whoever connects an account sets these off, so they are shown first. @param {Standing} standing */
function waitingCalls({ account, tasks, more }) {
  if (!tasks.length) return null;
  const calls = `${more ? "At least " : ""}${count(tasks.length, "call")}`;
  const title = `${calls} will go on once it is ${account.connected ? "connected again" : "connected"}`;
  const list = h("ul", { class: "waiting-calls", "aria-label": "Waiting calls" }, tasks.map(waitingCall));
  return h("div", "field", h("h3", {}, title), list);
}

/**
 * `owner` is whose it is, if not the user's own.
 * @param {Standing} standing @param {string | undefined} owner @param {() => Promise<unknown>} refresh
 */
export function accountCard(standing, owner, refresh) {
  const { account } = standing;
  const { name, connected, scopes, since } = account;
  const outcome = h("div", "slot");

  async function disconnect() {
    await post(accountRoute(account, "disconnect"), { owner });
    toast(`Disconnected ${name}`);
    await refresh();
    // On the card and not on its button, so that a second Enter does not connect it again.
    const card = document.querySelector(`[data-key="${CSS.escape(`account ${name}`)}"]`);
    if (card instanceof HTMLElement && document.activeElement === document.body) card.focus();
  }

  const connecting = { class: connected ? "button" : "button primary", "data-key": `connect ${name}` };
  const buttons = [
    !owner && actionButton(connecting, outcome, () => connect(account), connected ? "Reconnect" : "Connect"),
    connected && actionButton({ class: "button danger" }, outcome, disconnect, "Disconnect"),
  ];
  const about = connected
    ? facts({ Since: since && moment(since), Scopes: scopes.length > 0 && h("span", "mono", scopes.join(" ")) })
    : h("p", "muted", "A call that needs it waits until it is connected.");
  return h(
    "article",
    { class: "card panel", "aria-label": name, "data-row": true, "data-key": `account ${name}`, tabindex: -1 },
    h("header", {}, h("h2", "account-name", name), connected ? badge("Connected", "good") : badge("Not connected")),
    h(
      "div",
      "padded stack",
      h("div", "account-summary", about, h("div", "row", buttons)),
      outcome,
      waitingCalls(standing),
      !owner && elsewhereHint(account),
    ),
  );
}

/**
 * Asks for the click that a link alone must not stand for. `person` is whom the link was made for.
 * @param {Standing} standing @param {import("./types.js").Me} me @param {string | undefined} person
 * @param {() => void} switchUser
 */
export function invitationCard(standing, me, person, switchUser) {
  const { account } = standing;
  const holder = tokenHolder();
  const user = h("strong", {}, holder && holder !== me.name ? `${holder} (${me.name})` : me.name);
  /** @param {string} classes */
  const switchButton = (classes) =>
    h("button", { type: "button", class: classes, onclick: switchUser, "data-key": "switch" }, "Switch user");
  /** @param {import("./icons.js").IconName} symbol @param {string} title @param {import("./dom.js").Child[]} text */
  const header = (symbol, title, ...text) =>
    h("header", {}, icon(symbol), h("div", {}, h("h2", {}, title), h("p", "muted", ...text)));
  const attributes = { class: "card attention stack", "aria-label": account.name };

  if (person !== undefined && person !== me.name) {
    const made = ["It was made for ", h("strong", {}, person), ", and you are signed in as ", user, "."];
    const refusal = header("alert", "This link is for someone else", made, " Nothing has been connected.");
    refusal.role = "alert";
    return h("article", attributes, refusal, h("div", "decision", switchButton("button primary")));
  }

  const outcome = h("div", "slot");
  const connecting = { class: "button primary", "data-key": `connect ${account.name}` };
  return h(
    "article",
    attributes,
    header(
      "accounts",
      `Connect your ${account.name} account`,
      ["You are signed in as ", user, ". "],
      `You will be asked to allow access, and your calls will then act as you at ${account.name}.`,
    ),
    account.connected &&
      h(
        "p",
        "notice",
        "It is already connected. Connect it again if a call needs more rights, or to use another login.",
      ),
    waitingCalls(standing),
    elsewhereHint(account),
    outcome,
    h(
      "div",
      "decision",
      me.signIn === "key" && switchButton("button quiet"),
      actionButton(connecting, outcome, () => connect(account, person), "Connect"),
    ),
  );
}
