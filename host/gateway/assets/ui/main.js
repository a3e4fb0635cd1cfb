// Starts the console: finds out who the user is, and opens the page that the address names.

import { currentAddress, link, replaceAddress } from "./address.js";
import { forgetKey, get, hasKey, session } from "./api.js";
import { fill, h } from "./dom.js";
import { keyPrompt } from "./key-prompt.js";
import { homePage, PAGES } from "./pages.js";
import { poll } from "./poll.js";
import { shell } from "./shell.js";
import { emptyState } from "./widgets.js";

/** Gives signals, each of which is aborted by asking for the next. */
function succession() {
  let current = new AbortController();
  return () => {
    current.abort();
    current = new AbortController();
    return current.signal;
  };
}

const nextSession = succession();
const nextVisit = succession();

/** @param {{refused?: boolean, optional?: boolean}} why */
function askForKey(why) {
  nextSession();
  nextVisit();
  document.title = "Sign in · Sandgate";
  fill(document.body, keyPrompt({ ...why, done: start }));
  document.querySelector("input")?.focus();
}

/** @param {import("./types.js").Me} me @param {AbortSignal} signal */
function enter(me, signal) {
  const { element, main, markCurrent } = shell(me, signal, () => askForKey({ optional: true }));

  function openPage() {
    if (!currentAddress().path.length) replaceAddress(link([homePage(me)]));
    const { path, query } = currentAddress();
    const page = PAGES.find(({ name }) => name === path[0]);
    const visit = { me, path: path.slice(1), query, signal: nextVisit() };
    const home = h("a", { href: link([]) }, "Go to the start page.");
    document.title = `${page?.title ?? "Not found"} · Sandgate`;
    markCurrent(page);
    if (!page) fill(main, emptyState("search", "There is no such page", home));
    else if (page.allows(me)) fill(main, page.open(visit));
    else fill(main, emptyState("key", `${page.title} needs more rights`, "Sign in with a key that has them. ", home));
    scrollTo(0, 0);
  }

  fill(document.body, element);
  openPage();
  const navigate = () => {
    openPage();
    if (!main.contains(document.activeElement)) main.focus({ preventScroll: true });
  };
  addEventListener("hashchange", navigate, { signal });
}

function start() {
  const signal = nextSession();
  const { trouble } = poll({
    signal,
    load: () => get("me", signal),
    show: (me) => enter(me, signal),
    until: () => true,
  });
  fill(document.body, h("main", "centred", trouble));
}

session.addEventListener("unauthorized", () => {
  const refused = hasKey();
  forgetKey();
  askForKey({ refused });
});
start();
