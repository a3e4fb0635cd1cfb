// The catalog as a list to search, beside the form of the chosen tool.

import { link, replaceAddress } from "./address.js";
import { get } from "./api.js";
import { focusFirstField, h, update } from "./dom.js";
import { count } from "./format.js";
import { poll } from "./poll.js";
import { toolForm } from "./tool-form.js";
import { emptyState, form, loading } from "./widgets.js";

/** @typedef {import("./types.js").Tool} Tool */

const MAX_LISTED = 200;
/** Each load counts against the caller's `requests_per_minute`, so the wait for a missing tool slows to this. */
const MAX_PAUSE = 20_000;

/** @param {string} name */
function absence(name) {
  const advice = "If its source is starting or down, it appears here once that is up.";
  return h("div", "card", emptyState("search", `There is no tool named ${name} now`, advice));
}

/** @param {import("./types.js").Me} me */
function noTools(me) {
  const advice = me.admin
    ? "Add an upstream or a plugin to the config, and its tools appear here."
    : "None is published to you.";
  return h("div", "card", emptyState("tool", "No tools", advice));
}

/** @param {import("./types.js").Me} me @param {string | undefined} wanted @param {AbortSignal} signal */
export function toolBrowser(me, wanted, signal) {
  const search = h("input", { type: "search", "aria-label": "Search tools", "data-entry": true, oninput: showList });
  const [list, detail, body] = [h("div", "tool-list"), h("div", "tool-detail"), h("div", {}, loading())];
  const searchForm = form({ role: "search" }, () => choose(matches()[0]), search);
  const browser = h("div", "tool-browser", h("div", "card tool-index", searchForm, list), detail);
  /** Each form that has been opened keeps what was typed, until its tool changes. @type {Map<string, HTMLElement>} */
  const forms = new Map();
  /** @type {Tool[]} */
  let tools = [];
  const began = performance.now();
  let chosen = wanted;
  let isOpen = false;

  function matches() {
    const words = search.value.toLowerCase().split(/\s+/);
    return tools.filter(({ name, description = "" }) =>
      words.every((word) => `${name} ${description}`.toLowerCase().includes(word)),
    );
  }

  /** @param {Tool} tool */
  function open(tool) {
    const key = JSON.stringify(tool);
    if (!forms.has(key)) forms.set(key, toolForm(me, tool, signal));
    [chosen, isOpen] = [tool.name, true];
    update(detail, key, () => forms.get(key));
  }

  /** @param {Tool | undefined} tool */
  function choose(tool) {
    if (!tool) return;
    replaceAddress(link(["playground", "tools", tool.name]));
    open(tool);
    showList();
    focusFirstField(detail);
  }

  /** @param {Tool} tool */
  function entry(tool) {
    return h(
      "button",
      {
        type: "button",
        "aria-current": tool.name === chosen && "true",
        "data-row": true,
        "data-key": `tool ${tool.name}`,
        onclick: () => choose(tools.find(({ name }) => name === tool.name)),
      },
      h("strong", "mono clip", tool.name),
      h("span", "hint clip", tool.description?.slice(0, 200)),
    );
  }

  function showList() {
    const found = matches();
    const listed = found.slice(0, MAX_LISTED);
    const rest = found.length - listed.length;
    update(list, [listed.map(({ name, description }) => [name, description]), rest, chosen], () => [
      listed.map(entry),
      rest > 0 && h("p", "padded hint", `Search to find the other ${rest}.`),
      !found.length && h("p", "padded hint", "No tool matches."),
    ]);
  }

  /** @param {{tools: Tool[]}} catalog */
  function show(catalog) {
    tools = catalog.tools;
    search.placeholder = `Search ${count(tools.length, "tool")}`;
    const tool = !isOpen && tools.find(({ name }) => name === (chosen ?? name));
    if (tool) open(tool);
    else if (!isOpen && wanted) update(detail, wanted, () => absence(wanted));
    showList();
    update(body, chosen === undefined, () => (chosen === undefined ? noTools(me) : browser));
    if (tool) list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  // A catalog can be large, so once a form is open it is loaded again only for a search.
  const { trouble, refresh } = poll({
    signal,
    load: () => get("tools", signal),
    show,
    until: () => isOpen,
    pause: () => Math.min(MAX_PAUSE, 2000 + (performance.now() - began) / 5),
  });
  search.addEventListener("focus", refresh);
  return [trouble, body];
}
