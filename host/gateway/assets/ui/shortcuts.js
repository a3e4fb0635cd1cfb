// Keys that work on every page, and the dialog that lists them.

import { link } from "./address.js";
import { h } from "./dom.js";
import { iconButton } from "./widgets.js";

/** The shown elements that match. @param {string} selector */
function visible(selector) {
  const found = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector));
  return [...found].filter((element) => element.offsetParent);
}

/** @param {1 | -1} direction */
function moveThroughRows(direction) {
  const rows = visible("[data-row]");
  const place = rows.findIndex((row) => row.contains(document.activeElement));
  rows[place < 0 ? 0 : place + direction]?.focus();
}

/** @param {import("./pages.js").Page[]} pages */
function helpDialog(pages) {
  const entries = [
    ...pages.map(({ key, title }) => [`g ${key}`, `Go to ${title}`]),
    ["j", "Next row"],
    ["k", "Previous row"],
    ["/", "Go to the filter or the message box"],
    ["Ctrl Enter", "Send a tool's form"],
    ["Esc", "Leave a field, or close this"],
    ["?", "Show these shortcuts"],
  ];
  const rows = entries.map(([keys, meaning]) => {
    const caps = keys.split(" ").map((key) => h("kbd", {}, key));
    return h("div", {}, h("dt", {}, meaning), h("dd", {}, caps));
  });
  const dialog = h("dialog", { class: "card panel shortcuts", "aria-label": "Keyboard shortcuts" });
  const close = iconButton("cross", "Close", () => dialog.close());
  dialog.append(h("header", {}, h("h2", {}, "Keyboard shortcuts"), close), h("dl", "padded", rows));
  return dialog;
}

/** Listens until `signal` aborts, and gives the dialog. @param {import("./pages.js").Page[]} pages @param {AbortSignal} signal */
export function shortcuts(pages, signal) {
  const help = helpDialog(pages);
  /** @type {Record<string, () => void>} */
  const actions = {
    j: () => moveThroughRows(1),
    k: () => moveThroughRows(-1),
    "/": () => visible("[data-entry]")[0]?.focus(),
    "?": () => help.showModal(),
  };
  let previous = "";

  /** @param {KeyboardEvent} event */
  function press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
    if (event.target instanceof HTMLElement && event.target.matches("input, textarea, select")) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const page = previous === "g" && pages.find(({ key }) => key === event.key);
    previous = event.key;
    if (page) location.hash = link([page.name]);
    else if (event.key in actions) actions[event.key]();
    else return;
    event.preventDefault();
  }

  addEventListener("keydown", press, { signal });
  return help;
}
