// The frame around every page: navigation, who is signed in, and the theme.

import { link } from "./address.js";
import { forgetKey, hasKey, tokenHolder } from "./api.js";
import { forgetChats } from "./chat-memory.js";
import { h } from "./dom.js";
import { healthStrip } from "./health.js";
import { heldCounter } from "./held-calls.js";
import { icon } from "./icons.js";
import { PAGES } from "./pages.js";
import { shortcuts } from "./shortcuts.js";
import { toggleTheme } from "./theme.js";
import { iconButton, toasts } from "./widgets.js";

/** @param {import("./types.js").Me} me */
function identity(me) {
  const rights = me.admin ? "Admin" : me.approve ? "Approver" : me.roles.join(", ") || "Caller";
  const name = tokenHolder() ?? me.name ?? "Anonymous";
  const detail = me.name === null || me.name === name ? rights : `${rights} · ${me.name}`;
  return h(
    "div",
    "identity",
    h("strong", { class: "clip", title: name }, name),
    h("span", { class: "hint clip", title: detail }, detail),
  );
}

function signOut() {
  forgetKey();
  forgetChats();
  location.replace(location.pathname);
}

/**
 * @param {import("./types.js").Me} me @param {boolean} hasAccounts @param {AbortSignal} signal
 * @param {() => void} signIn
 */
export function shell(me, hasAccounts, signal, signIn) {
  const pages = PAGES.filter((page) => page.allows(me) && (hasAccounts || page.name !== "accounts"));
  const links = pages.map(({ name, title }) =>
    h("a", { href: link([name]) }, icon(name), h("span", {}, title), name === "approvals" && heldCounter(signal)),
  );
  const main = h("main", { class: "page", tabindex: -1 });
  const help = shortcuts(pages, signal);
  const helpButton = iconButton("keyboard", "Keyboard shortcuts", () => help.showModal());
  helpButton.classList.add("wide-only");
  const themeButton = iconButton("moon", "Switch theme", toggleTheme);
  themeButton.classList.add("theme-switch");
  themeButton.append(icon("sun"));

  const door = hasKey() ? iconButton("leave", "Sign out", signOut) : iconButton("key", "Sign in", signIn);

  const sidebar = h(
    "header",
    "sidebar",
    h("a", { class: "brand", href: link([]) }, h("img", { src: "logo.svg", alt: "" }), "Sandgate"),
    h("nav", { "aria-label": "Pages" }, links),
    h("div", "account", identity(me), h("div", "account-buttons", helpButton, themeButton, door)),
  );
  const skip = h("button", { type: "button", class: "button skip", onclick: () => main.focus() }, "Skip to content");
  return {
    element: h("div", "shell", skip, sidebar, h("div", "content", healthStrip(me, signal), main), help, toasts),
    main,
    /** @param {import("./pages.js").Page | undefined} current */
    markCurrent(current) {
      for (const [place, page] of pages.entries()) links[place].ariaCurrent = page === current ? "page" : null;
    },
  };
}
