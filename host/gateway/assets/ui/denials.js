// What a plugin or an upstream was refused, and how to allow it.

import { h } from "./dom.js";
import { moment } from "./format.js";
import { copyButton } from "./widgets.js";

/** @param {import("./types.js").Denial[]} denials @param {string} table Where in the config their lines belong. */
export function denialsView(denials, table) {
  const entries = denials.map(({ at, message, line }) =>
    h(
      "li",
      "field",
      h("div", "row", h("p", "text", message), h("span", "hint", moment(at * 1000))),
      line &&
        h(
          "div",
          "config-line",
          h("span", "hint", `To allow it, in ${table}:`),
          h("code", "text", line),
          copyButton("Copy the config line", () => line),
        ),
    ),
  );
  return entries.length > 0 && h("div", "field denials", h("h3", {}, "Recent denials"), h("ul", "stack", entries));
}
