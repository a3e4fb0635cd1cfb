// Starts the console: finds out who the user is, and opens the page that the address names.

import { currentAddress, link, replaceAddress, takeSignInCode } from "./address.js";
import { ApiError, forgetKey, get, hasKey, isSignedIn, keylessVisitor, session, useCode } from "./api.js";
import { fill, h } from "./dom.js";
import { keyPrompt, linkAdvice, linkPrompt } from "./key-prompt.js";
import { homePage, PAGES } from "./pages.js";
import { poll } from "./poll.js";
import { shell } from "./shell.js";
import { emptyState, loading } from "./widgets.js";

const SPENT_LINK = "This link has been used or has expired. Run `sandgate console` for a new one.";
const REFUSALS = {
  key: "The gateway no longer accepts your key.",
  link: "Your sign-in has ended, as it does after 12 hours or when the gateway restarts.",
};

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

/** Stops what is open. The signal aborts if something else takes its place. */
function leave() {
  nextVisit();
  fill(document.body, h("main", "centred", loading()));
  return nextSession();
}

/** @param {{refused?: boolean, problem?: string}} why */
async function askToSignIn({ refused, problem }) {
  const signal = leave();
  const visitor = await keylessVisitor();
  if (signal.aborted) return;
  const way = visitor?.signIn ?? "key";
  const options = { problem: refused ? REFUSALS[way] : problem, optional: Boolean(visitor), done: start };
  document.title = "Sign in · Sandgate";
  fill(document.body, way === "link" ? linkPrompt(options) : keyPrompt(options));
  document.querySelector("input")?.focus();
}

/** @param {string} code */
async function signInByLink(code) {
  leave();
  try {
    await useCode(code);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (!(await isSignedIn())) {
      forgetKey();
      return askToSignIn({ problem: error.status === 401 ? SPENT_LINK : error.message });
    }
  }
  start();
}

/** Whether the address was a sign-in link. */
function followLink() {
  const code = takeSignInCode();
  if (code !== undefined) signInByLink(code);
  return code !== undefined;
}

/** @param {import("./types.js").Me} me @param {AbortSignal} signal */
function enter(me, signal) {
  const { element, main, markCurrent } = shell(me, signal, () => askToSignIn({}));

  function openPage() {
    if (!currentAddress().path.length) replaceAddress(link([homePage(me)]));
    const { path, query } = currentAddress();
    const page = PAGES.find(({ name }) => name === path[0]);
    const visit = { me, path: path.slice(1), query, signal: nextVisit() };
    const home = h("a", { href: link([]) }, "Go to the start page.");
    const advice = me.signIn === "link" ? linkAdvice() : "Sign in with a key that has them.";
    document.title = `${page?.title ?? "Not found"} · Sandgate`;
    markCurrent(page);
    if (!page) fill(main, emptyState("search", "There is no such page", home));
    else if (page.allows(me)) fill(main, page.open(visit));
    else fill(main, emptyState("key", `${page.title} needs more rights`, advice, " ", home));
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
  askToSignIn({ refused });
});
// Before the listener of any session, which must not take a link for a page.
addEventListener("hashchange", followLink);
if (!followLink()) start();
