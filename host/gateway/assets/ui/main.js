// Starts the console: finds out who the user is, and opens the page that the address names.

import { hasAccounts } from "./accounts.js";
import { currentAddress, link, parseAddress, replaceAddress, takeSignInCode } from "./address.js";
import {
  ApiError,
  forgetKey,
  get,
  hasExpiredToken,
  hasKey,
  isSignedIn,
  keylessVisitor,
  session,
  useCode,
} from "./api.js";
import { fill, focusFirstField, h } from "./dom.js";
import { findIssuer, resumeSignIn } from "./issuer.js";
import { keyPrompt, linkAdvice, linkPrompt } from "./key-prompt.js";
import { homePage, PAGES } from "./pages.js";
import { poll } from "./poll.js";
import { shell } from "./shell.js";
import { emptyState, loading } from "./widgets.js";

const SPENT_LINK = "This link has been used or has expired. Run `sandgate console` for a new one.";
const EXPIRED = "Your sign-in has expired. Sign in again to go on where you were.";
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

/** @param {{refused?: boolean, problem?: string, afresh?: boolean}} why */
async function askToSignIn({ refused, problem, afresh }) {
  const signal = leave();
  const [visitor, issuer] = await Promise.all([keylessVisitor(), findIssuer()]);
  if (signal.aborted) return;
  const way = visitor?.signIn ?? "key";
  const options = { problem: refused ? REFUSALS[way] : problem, optional: Boolean(visitor), done: goOn };
  document.title = "Sign in · Sandgate";
  fill(document.body, way === "link" ? linkPrompt(options) : keyPrompt({ ...options, issuer, afresh }));
  focusFirstField(document.body);
}

/** Leaves the prompt. A link to connect an account would only lead a visitor back to it. */
function goOn() {
  if (!hasKey() && isInvitation()) replaceAddress(link([]));
  start();
}

/** Whether the address is that of a link to connect an account. */
function isInvitation(address = location.hash) {
  const { path, query } = parseAddress(address);
  return path[0] === "accounts" && query.has("connect");
}

function switchUser() {
  forgetKey();
  askToSignIn({ afresh: true });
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

/** Whether the address was a sign-in link. @param {HashChangeEvent} [change] */
function followLink(change) {
  const code = takeSignInCode();
  if (code === undefined) return false;
  // The operator was asked for this link in order to connect an account.
  const before = change && new URL(change.oldURL).hash;
  if (before && isInvitation(before)) replaceAddress(before);
  signInByLink(code);
  return true;
}

/** Whether the address was a step of signing in through the issuer. */
function followIssuer() {
  const resumed = resumeSignIn();
  if (!resumed) return false;
  leave();
  resumed.then(
    // If the tab has left for the issuer, the Back button must find more than "Loading".
    (isDone) => (isDone ? start() : addEventListener("pageshow", (event) => event.persisted && start())),
    async (error) => ((await isSignedIn()) ? start() : askToSignIn({ problem: error.message })),
  );
  return true;
}

/** @param {import("./types.js").Me} me @param {boolean} withAccounts @param {AbortSignal} signal */
function enter(me, withAccounts, signal) {
  const { element, main, markCurrent } = shell(me, withAccounts, signal, () => askToSignIn({}));

  function openPage() {
    if (me.name === null && isInvitation()) return void askToSignIn({});
    if (!currentAddress().path.length) replaceAddress(link([homePage(me)]));
    const { path, query } = currentAddress();
    const page = PAGES.find(({ name }) => name === path[0]);
    const visit = { me, path: path.slice(1), query, signal: nextVisit(), session: signal, switchUser };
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
    async load() {
      const me = await get("me", signal);
      return { me, withAccounts: await hasAccounts(me, signal) };
    },
    show: ({ me, withAccounts }) => enter(me, withAccounts, signal),
    until: () => true,
  });
  fill(document.body, h("main", "centred", trouble));
}

session.addEventListener("unauthorized", () => {
  const why = hasExpiredToken() ? { problem: EXPIRED } : { refused: hasKey() };
  forgetKey();
  askToSignIn(why);
});
// Before the listener of any session, which must not take a link for a page.
addEventListener("hashchange", followLink);
if (!followIssuer() && !followLink()) start();
