// The Overview page: is everything up, what is waiting, and how busy is it?

import { link } from "./address.js";
import { get } from "./api.js";
import { h, update } from "./dom.js";
import { count, moment, number } from "./format.js";
import { isSilence } from "./health.js";
import { icon } from "./icons.js";
import { gatewayMap } from "./map.js";
import { poll } from "./poll.js";
import { healthOf, isDown } from "./standing.js";
import { untilAccepted } from "./tool-changes.js";
import { trafficPanel } from "./traffic.js";
import { badge, loading, pageHeader, panel } from "./widgets.js";

/** @typedef {import("./types.js").Overview} Overview */
/** @typedef {import("./types.js").Source} Source */

/** @param {Overview} overview */
function health({ sources, models, reloadFailure }) {
  if (reloadFailure) return badge("The last reload failed", "bad");
  const down = [...sources, ...models].filter(isDown);
  const others = down.length - 1;
  if (down.length)
    return badge(others ? `${down[0].name} and ${others} more are down` : `${down[0].name} is down`, "bad");
  const unready = sources.find((source) => !source.ready);
  if (unready?.awaitsAccount) return badge(`${unready.name} needs an account`, "waiting");
  return unready ? badge("Starting", "waiting") : badge("Everything is up", "good");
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
  const { held = 0, working = 0, submitted = 0, "input-required": asking = 0, "auth-required": parked = 0 } = tasks;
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
      link(sources.some(({ kind, ready }) => kind === "upstream" && !ready) ? ["upstreams"] : ["playground", "tools"]),
      up < sources.length && (sources.some(isDown) ? "bad" : "waiting"),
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
    parked > 0 && tile("Need credentials", number(parked), "", link(["tasks"], { state: "auth-required" }), "waiting"),
  ];
}

/**
 * What is down, then each source's last failed call, newest first.
 * @param {Source[]} sources @param {Overview["models"]} models @param {string | undefined} chosen
 */
function errorList(sources, models, chosen) {
  /** @param {string} name @param {string} message @param {Node} when */
  const entry = (name, message, when) => h("li", {}, h("strong", "mono clip", name), h("p", "text", message), when);
  const down = [...sources, ...models].flatMap((source) =>
    source.error ? entry(source.name, source.error, badge(...healthOf(source))) : [],
  );
  const failed = sources.flatMap(({ lastError }) => lastError ?? []).sort((a, b) => b.at - a.at);
  const entries = [...down, ...failed.map(({ tool, message, at }) => entry(tool, message, moment(at * 1000)))];
  return entries.length
    ? h("ul", "errors", entries)
    : h("p", "padded muted", `No call ${chosen ? `to ${chosen} ` : ""}has failed since the gateway started.`);
}

/** @param {import("./types.js").Visit} visit */
export function overviewPage({ signal }) {
  const [about, status, counts, errors] = [h("span"), h("div"), h("div", "tiles"), h("div")];
  const [changes, errorScope] = [h("div", "slot stack"), h("span", "hint")];
  const body = h("div", "stack overview", loading());
  /** @type {Overview} */
  let latest;
  /** The name of the only source whose traffic is shown. @type {string | undefined} */
  let chosen;

  const map = gatewayMap(signal, (name) => {
    chosen = name === chosen ? undefined : name;
    show(latest);
  });
  const traffic = trafficPanel();

  async function load() {
    try {
      /** @type {Overview} */
      const overview = await get("overview", signal);
      update(status, [overview.sources, overview.models, overview.reloadFailure], () => health(overview));
      body.classList.remove("stale");
      return overview;
    } catch (error) {
      const words = isSilence(error) ? "Not answering" : "Health unknown";
      update(status, words, () => badge(words, "bad"));
      body.classList.add("stale");
      throw error;
    }
  }

  /** @param {Overview} overview */
  function show(overview) {
    latest = overview;
    const { sources, models, tasks, version, started } = overview;
    const only = sources.find(({ name, kind }) => name === chosen && kind !== "policy");
    chosen = only?.name;
    const shown = only ? [only] : sources;
    update(body, null, () => [counts, map.element, traffic.element, panel("Last errors", errorScope, errors)]);
    update(about, [version, started], () => [`Sandgate ${version}, started `, moment(started * 1000)]);
    const changed = sources.filter((source) => source.changes);
    update(changes, changed, () => changed.map(changesNotice));
    update(counts, [sources, tasks], () => tiles(overview));
    update(errorScope, chosen, () => chosen && `Only ${chosen}`);
    update(errors, [shown, models, chosen], () => errorList(shown, chosen ? [] : models, chosen));
    map.show(overview, chosen);
    traffic.show(overview, chosen);
  }

  const { trouble } = poll({ signal, load, show });
  return [pageHeader("Overview", about, status), trouble, changes, body];
}
