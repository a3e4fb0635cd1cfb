// The Accounts page: the user's own accounts at upstreams, and where a link to connect one leads.

import { accountCard, invitationCard } from "./account-card.js";
import { link } from "./address.js";
import { get } from "./api.js";
import { h, update, updateList } from "./dom.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { consentOf, personOf } from "./task.js";
import { emptyState, form, loading, pageHeader } from "./widgets.js";

/** @typedef {import("./types.js").Me} Me */
/** @typedef {import("./account-card.js").Standing} Standing */

/** Or whether that cannot be known, which the page will then explain. @param {Me} me @param {AbortSignal} signal */
export async function hasAccounts(me, signal) {
  if (me.name === null) return false;
  const listing = await get("accounts", signal).catch(() => undefined);
  return listing?.accounts.length !== 0;
}

/** @param {Me} me @param {string} person @param {AbortSignal} signal @returns {Promise<Standing[]>} */
async function loadAccounts(me, person, signal) {
  const owner = new URLSearchParams({ owner: person });
  // The operator's accounts also serve keyless callers on loopback, whose tasks have another owner.
  const ofOwner = me.signIn === "link" ? "" : `&${owner}`;
  /** @type {[{accounts: import("./types.js").Account[]}, import("./types.js").TaskPage]} */
  const [{ accounts }, { tasks, nextPageToken }] = await Promise.all([
    get(person === me.name ? "accounts" : `accounts?${owner}`, signal),
    get(`tasks?state=auth-required${ofOwner}`, signal),
  ]);
  return accounts.map((account) => ({
    account,
    tasks: tasks.filter((task) => consentOf(task)?.account === account.name && personOf(task) === person),
    more: Boolean(nextPageToken),
  }));
}

/** @param {string | undefined} owner */
function ownerForm(owner) {
  const name = h("input", { value: owner, placeholder: "Another caller", "aria-label": "Caller", "data-entry": true });
  const show = () => {
    location.hash = link(["accounts"], name.value.trim() ? { owner: name.value.trim() } : {});
  };
  return form(
    { class: "filters", role: "search", autocomplete: "off" },
    show,
    name,
    h("button", "button", "Show"),
    owner && h("a", { href: link(["accounts"]) }, "Back to yours"),
  );
}

const nothing = () =>
  emptyState(
    "accounts",
    "No accounts to connect",
    "An upstream appears here when it has ",
    h("code", {}, "oauth = { per_caller = true }"),
    ".",
  );

/** @param {string} name */
function connectedNotice(name) {
  const text = h("p", {}, h("strong", {}, `${name} is connected.`), " Calls that waited for it go on by themselves.");
  return h("div", "notice good", icon("check"), text);
}

/** What a link leads to: one account, and one button. @param {import("./types.js").Visit} visit @param {string} name */
function invitationPage({ me, query, signal, switchUser }, name) {
  const body = h("div", "narrow", loading());
  const person = query.get("for") ?? undefined;
  const unknown = () =>
    h("div", "card", emptyState("search", "There is no such account", "It may have been taken out of the config."));
  const { trouble } = poll({
    signal,
    load: () => loadAccounts(me, me.name ?? "", signal),
    pause: 5000,
    show(standings) {
      const standing = standings.find(({ account }) => account.name === name);
      update(body, standing, () => (standing ? invitationCard(standing, me, person, switchUser) : unknown()));
    },
  });
  return [
    h("a", { class: "back", href: link(["accounts"]) }, icon("chevron"), "All accounts"),
    pageHeader("Accounts", "A call needs your own account at an upstream."),
    trouble,
    body,
  ];
}

/** @param {import("./types.js").Visit} visit */
export function accountsPage(visit) {
  const { me, query, signal } = visit;
  const invited = query.get("connect");
  if (invited) return invitationPage(visit, invited);

  const named = query.get("owner");
  const owner = me.admin && named && named !== me.name ? named : undefined;
  const [news, list, note] = [h("div", "slot narrow"), h("div", "slot stack narrow"), h("div", "slot", loading())];
  const { trouble, refresh } = poll({
    signal,
    load: () => loadAccounts(me, owner ?? me.name ?? "", signal),
    pause: 5000,
    show(standings) {
      // Anyone can write an address, so the gateway must agree with it.
      const fresh = standings.find(({ account }) => account.connected && account.name === query.get("connected"));
      update(news, fresh?.account.name, () => fresh && connectedNotice(fresh.account.name));
      updateList(list, standings, (standing) => accountCard(standing, owner, refresh));
      update(note, standings.length, () => !standings.length && h("div", "card", nothing()));
    },
  });
  // The calls that waited may not all have gone on by the first load.
  if (query.has("connected")) setTimeout(() => signal.aborted || refresh(), 1000);
  const subtitle = owner
    ? `The accounts of ${owner}, who alone can connect them.`
    : "Your own accounts at upstreams. Your calls act as you there, and nobody else's do.";
  return [
    pageHeader("Accounts", subtitle),
    me.admin && me.signIn === "key" && ownerForm(owner),
    trouble,
    news,
    list,
    note,
  ];
}
