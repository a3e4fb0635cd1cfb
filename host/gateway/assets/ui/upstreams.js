// The Upstreams page: how each server is confined, what it was refused, and how its tools have changed.

import { link } from "./address.js";
import { ApiError, get } from "./api.js";
import { denialsView } from "./denials.js";
import { h, update, updateList } from "./dom.js";
import { number } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { healthOf } from "./standing.js";
import { changesReview, loadChanges } from "./tool-changes.js";
import { badge, emptyState, facts, failureNotice, loading, pageHeader } from "./widgets.js";

/** @typedef {import("./types.js").Source} Source */
/** @typedef {{source: Source, changes?: import("./types.js").Changes}} Upstream */

/** @param {Source} source */
function confinementView({ confinement }) {
  /** @param {string} title @param {import("./dom.js").Child[]} meaning */
  const words = (title, ...meaning) => h("p", {}, h("strong", {}, title), " ", h("span", "muted", ...meaning));
  const allow = h("code", {}, "allow");
  if (confinement === "grants")
    return words(
      "Confined to its grants.",
      "Beyond its own code and the system's, it has only what ",
      allow,
      " gives.",
    );
  if (confinement === "default")
    return words(
      "Kept from the gateway only.",
      "It can still reach your other files and the network. To confine it, give it ",
      allow,
      " in the config.",
    );
  const warning = words("Not confined.", "It can reach all that the gateway can, its config, keys and store included.");
  return confinement === "none" && h("div", "notice waiting", icon("alert"), warning);
}

/** @param {string} reason */
function accountNotice(reason) {
  const text = h("p", "text", reason, " ", h("a", { href: link(["accounts"]) }, "Open Accounts"));
  return h("div", "notice waiting", icon("accounts"), text);
}

/** @param {Source} source */
function aboutView(source) {
  const { error, awaitsAccount, protocols = [], tools, lock } = source;
  return [
    error && (awaitsAccount ? accountNotice(error) : failureNotice(error)),
    facts({
      Protocols: protocols.join(", ").toUpperCase(),
      Tools: number(tools),
      "A new or changed tool": lock ? "Withheld until accepted" : "Served at once",
    }),
    confinementView(source),
  ];
}

/** @param {string} name @param {() => Promise<unknown>} refresh */
function upstreamCard(name, refresh) {
  const [status, about, refused] = [h("div"), h("div", "stack"), h("div", "slot")];
  const review = changesReview(name, refresh);
  const element = h(
    "article",
    { class: "card panel", "aria-label": name, "data-row": true, tabindex: -1 },
    h("header", {}, h("h2", {}, name), status),
    h("div", "padded stack", about, review.element, refused),
  );

  /** @param {Upstream} upstream */
  function show({ source, changes }) {
    const { ready, error, protocols, tools, lock, confinement, denials = [] } = source;
    update(status, [ready, error], () => badge(...healthOf(source)));
    update(about, [error, protocols, tools, lock, confinement], () => aboutView(source));
    update(refused, denials, () => denialsView(denials, `[upstreams.${name}]`));
    review.show(changes, lock);
  }

  return { element, show };
}

/** @param {AbortSignal} signal @returns {Promise<Upstream[]>} */
async function loadUpstreams(signal) {
  /** @type {import("./types.js").Overview} */
  const { sources } = await get("overview", signal);
  /** A reload may have removed the upstream meanwhile, which must not end the polling. @param {unknown} error */
  const unlessGone = (error) => {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  };
  const upstreams = sources.filter(({ kind }) => kind === "upstream");
  return Promise.all(
    upstreams.map(async (source) => ({
      source,
      changes: source.changes ? await loadChanges(source.name, signal).catch(unlessGone) : undefined,
    })),
  );
}

/** The address may name an upstream to scroll to. @param {import("./types.js").Visit} visit */
export function upstreamsPage({ path, signal }) {
  const [list, note] = [h("div", "slot stack"), h("div", "slot", loading())];
  /** @type {Map<string, ReturnType<typeof upstreamCard>>} */
  let cards = new Map();
  let wanted = path.at(0);

  const nothing = () =>
    emptyState(
      "upstreams",
      "No upstreams",
      "Add an MCP server, an A2A agent or a REST API to the config, as ",
      h("code", {}, "[upstreams.NAME]"),
      ".",
    );

  /** @param {Upstream[]} upstreams */
  function show(upstreams) {
    cards = new Map(
      upstreams.map((upstream) => {
        const { name } = upstream.source;
        const card = cards.get(name) ?? upstreamCard(name, refresh);
        card.show(upstream);
        return [name, card];
      }),
    );
    updateList(
      list,
      [...cards],
      ([, card]) => card.element,
      ([name]) => name,
    );
    update(note, cards.size, () => !cards.size && h("div", "card", nothing()));
    const named = cards.get(wanted ?? "")?.element;
    named?.scrollIntoView();
    named?.focus({ preventScroll: true });
    wanted = undefined;
  }

  const { trouble, refresh } = poll({ signal, load: () => loadUpstreams(signal), show, pause: 3000 });
  return [
    pageHeader("Upstreams", "The servers behind the gateway: what each can reach, and how its tools have changed."),
    trouble,
    list,
    note,
  ];
}
