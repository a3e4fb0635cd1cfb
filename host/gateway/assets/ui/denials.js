// What a plugin or an upstream was refused, and how to allow it.

import { h } from "./dom.js";
import { moment } from "./format.js";
import { badge, copyButton } from "./widgets.js";

/** @typedef {import("./types.js").Denial} Denial */

/** @param {string} line @param {boolean | undefined} replaces @param {string} table */
function lineView(line, replaces, table) {
  const [key] = line.split(" = ");
  const advice = replaces
    ? `To allow it, replace ${key} in ${table} with this, which keeps the grants that it has:`
    : `To allow it, add this to ${table}:`;
  const copy = copyButton("Copy the config line", () => line);
  return [h("p", "hint", advice), h("div", "config-line", h("code", "text", line), copy)];
}

/** @param {Denial[]} denials @param {string} table Where in the config their lines belong. */
export function denialsView(denials, table) {
  const entries = denials.map(({ at, message, line, replaces, granted }) =>
    h(
      "li",
      "field",
      h(
        "div",
        "row",
        granted && badge("Now allowed", "good"),
        h("p", granted ? "text muted" : "text", message),
        h("span", "hint", moment(at * 1000)),
      ),
      line && lineView(line, replaces, table),
    ),
  );
  const title = h("h3", { class: denials.some(({ granted }) => !granted) && "bad" }, "Recent denials");
  return entries.length > 0 && h("div", "field denials", title, h("ul", "stack", entries));
}
