// The Overview page: is everything up, what is waiting, and how busy is it?

import { link } from "./address.js";
import { get } from "./api.js";
import { h, update } from "./dom.js";
import { count, moment, number } from "./format.js";
import { icon } from "./icons.js";
import { gatewayMap } from "./map.js";
import { poll } from "./poll.js";
import { untilAccepted } from "./tool-changes.js";
import { trafficPanel } from "./traffic.js";
import { badge, loading, pageHeader, panel } from "./widgets.js";

/** @typedef {import("./types.js").Overview} Overview */
/** @typedef {import("./types.js").Source} Source */

/** @param {Overview} overview */
function health({ sources, models, reloadFailure }) {
  if (reloadFailure) return badge("The last reload failed", "bad");
  const down = [...sources, ...models].filter((source) => source.error);
  if (down.length)
    return badge(down.length === 1 ? `${down[0].name} is down` : `${down.length} sources are down`, "bad");
  return sources.every((source) => source.ready) ? badge("Everything is up", "good") : badge("Starting", "waiting");
}

/** @param {{at: number, message: string}} failure */
function reloadNotice({ at, message }) {
  const title = h("strong", {}, "The gateway does not run the config as it is written.");
  const text = h("p", "text", title, " Reloading failed ", moment(at * 1000), `:\n${message}`);
  return h("div", { class: "notice bad", role: "alert" }, icon("alert"), text);
}

/** @param {Source} source */
function changesNotice({ name, changes = 0, lock }) {
  const text = h(
    "p",
    {},
    h("strong", {}, `The tools of ${name} have changed. `),
    untilAccepted(lock),
    " ",
    h("a", { href: link(["upstreams", name]), "data-key": `changes ${name}` }, `Review ${count(changes, "change")}`),
  );
  return h("div", "notice waiting", icon("alert"), text);
}

/** @param {Overview} overview */
function tiles({ sources, tasks }) {
  const { held = 0, working = 0, submitted = 0, "input-required": asking = 0 } = tasks;
  const up = sources.filter((source) => source.ready).length;
  const tools = sources.reduce((sum, source) => sum + source.tools, 0);
  /** @param {string} label @param {string} value @param {string} note @param {string} href @param {string | false} tone */
  const tile = (label, value, note, href, tone) =>
    h(
      "a",
      { class: `card tile ${tone || ""}`, href, "data-key": label },
      h("span", "muted", label),
      h("span", {}, h("strong", {}, value), " ", h("span", "hint", note)),
    );
  return [
    tile(
      "Sources up",
      `${up} of ${sources.length}`,
      count(tools, "tool"),
      link(["playground", "tools"]),
      up < sources.length && "bad",
    ),
    tile(
      "Running",
      number(working),
      submitted ? `${number(submitted)} queued` : "",
      link(["tasks"], { state: "working" }),
      false,
    ),
    tile("Need approval", number(held), "", link(["approvals"]), held > 0 && "waiting"),
    tile("Need an answer", number(asking), "", link(["tasks"], { state: "input-required" }), asking > 0 && "waiting"),
  ];
}

/**
 * What is down, then each source's last failed call, newest first.
 * @param {Source[]} sources @param {Overview["models"]} models
 */
function errorList(sources, models) {
  /** @param {string} name @param {string} message @param {Node} when */
  const entry = (name, message, when) => h("li", {}, h("strong", "mono clip", name), h("p", "text", message), when);
  const down = [...sources, ...models].flatMap(({ name, error }) =>
    error ? entry(name, error, badge("Down", "bad")) : [],
  );
  const failed = sources.flatMap(({ lastError }) => lastError ?? []).sort((a, b) => b.at - a.at);
  const entries = [...down, ...failed.map(({ tool, message, at }) => entry(tool, message, moment(at * 1000)))];
  return entries.length
    ? h("ul", "errors", entries)
    : h("p", "padded muted", "No call has failed since the gateway started.");
}

/** @param {import("./types.js").Visit} visit */
export function overviewPage({ signal }) {
  const [about, status, counts, errors] = [h("span"), h("div"), h("div", "tiles"), h("div")];
  const [reload, changes] = [h("div", "slot"), h("div", "slot stack")];
  const body = h("div", "stack", loading());
  /** @type {Overview} */
  let latest;
  /** @type {Source | undefined} */
  let chosen;

  const map = gatewayMap(signal, (source) => {
    chosen = source.name === chosen?.name ? undefined : source;
    show(latest);
  });
  const traffic = trafficPanel();

  /** @param {Overview} overview */
  function show(overview) {
    latest = overview;
    const { sources, models, tasks, version, started, reloadFailure } = overview;
    const shown = sources.filter(({ name }) => !chosen || name === chosen.name);
    update(body, null, () => [counts, map.element, traffic.element, panel("Last errors", null, errors)]);
    update(about, [version, started], () => [`Sandgate ${version}, started `, moment(started * 1000)]);
    update(status, [sources, models, reloadFailure], () => health(overview));
    update(reload, reloadFailure, () => reloadFailure && reloadNotice(reloadFailure));
    const changed = sources.filter((source) => source.changes);
    update(changes, changed, () => changed.map(changesNotice));
    update(counts, [sources, tasks], () => tiles(overview));
    update(errors, [shown, models], () => errorList(shown, chosen ? [] : models));
    map.show(overview, chosen?.name);
    traffic.show(overview, chosen?.name);
  }

  const { trouble } = poll({ signal, load: () => get("overview", signal), show });
  return [pageHeader("Overview", about, status), trouble, reload, changes, body];
}
