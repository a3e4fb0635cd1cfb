// The catalog as a list to search, beside the form of the chosen tool.

import { link, replaceAddress } from "./address.js";
import { get } from "./api.js";
import { fill, focusFirstField, h } from "./dom.js";
import { count } from "./format.js";
import { poll } from "./poll.js";
import { toolForm } from "./tool-form.js";
import { emptyState, form, loading } from "./widgets.js";

/** @typedef {import("./types.js").Tool} Tool */

const MAX_LISTED = 200;

/** @param {import("./types.js").Me} me @param {Tool[]} tools @param {string | undefined} wanted @param {AbortSignal} signal */
function browser(me, tools, wanted, signal) {
  const search = h("input", {
    type: "search",
    "aria-label": "Search tools",
    placeholder: `Search ${count(tools.length, "tool")}`,
    "data-entry": true,
    oninput: showList,
  });
  const list = h("div", "tool-list");
  const detail = h("div", "tool-detail");
  let chosen = wanted === undefined ? tools[0] : tools.find(({ name }) => name === wanted);

  function matches() {
    const words = search.value.toLowerCase().split(/\s+/);
    return tools.filter(({ name, description = "" }) =>
      words.every((word) => `${name} ${description}`.toLowerCase().includes(word)),
    );
  }

  /** @param {Tool | undefined} tool */
  function choose(tool) {
    if (!tool) return;
    chosen = tool;
    replaceAddress(link(["playground", "tools", tool.name]));
    showList();
    fill(detail, toolForm(me, tool, signal));
    focusFirstField(detail);
  }

  function showList() {
    const found = matches();
    const entries = found.slice(0, MAX_LISTED).map((tool) =>
      h(
        "button",
        {
          type: "button",
          "aria-current": tool === chosen && "true",
          "data-row": true,
          "data-key": `tool ${tool.name}`,
          onclick: () => choose(tool),
        },
        h("strong", "mono clip", tool.name),
        h("span", "hint clip", tool.description?.slice(0, 200)),
      ),
    );
    const rest = found.length - entries.length;
    fill(
      list,
      entries,
      rest > 0 && h("p", "padded hint", `Search to find the other ${rest}.`),
      !found.length && h("p", "padded hint", "No tool matches."),
    );
  }

  showList();
  requestAnimationFrame(() => list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }));
  fill(
    detail,
    chosen
      ? toolForm(me, chosen, signal)
      : h(
          "div",
          "card",
          emptyState("search", "There is no such tool", "Its source may be down. Choose another from the list."),
        ),
  );
  return h(
    "div",
    "tool-browser",
    h(
      "div",
      "card tool-index",
      form({ role: "search" }, () => choose(matches()[0]), search),
      list,
    ),
    detail,
  );
}

/** @param {import("./types.js").Me} me @param {string | undefined} wanted @param {AbortSignal} signal */
export function toolBrowser(me, wanted, signal) {
  const body = h("div", {}, loading());
  const advice = me.admin
    ? "Add an upstream or a plugin to the config, and its tools appear here."
    : "None is published to you.";
  const { trouble } = poll({
    signal,
    load: () => get("tools", signal),
    show: ({ tools }) =>
      fill(
        body,
        tools.length ? browser(me, tools, wanted, signal) : h("div", "card", emptyState("tool", "No tools", advice)),
      ),
    until: ({ tools }) => tools.length > 0,
  });
  return [trouble, body];
}
