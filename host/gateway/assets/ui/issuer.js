// Signs in through the issuer of `[jwt]`. The gateway talks to it, and this tab only goes there and comes back.

import { leaveFor, link, webUrl } from "./address.js";
import { askWithoutKey, useKey } from "./api.js";

/** @typedef {{host: string, console: URL}} Issuer `console` is where it sends the user back to. */
/** @typedef {{state: string, ticket: string, address: string}} Departure */

const DEPARTURE = "sandgate.sign-in";
/** In the query of a console that is to start the sign-in for one on another origin. */
const HANDED_OVER = "sign-in";

/** The issuer, if the gateway has one. @returns {Promise<Issuer | undefined>} */
export async function findIssuer() {
  const offer = await askWithoutKey("sign-in").catch(() => undefined);
  const [issuer, console] = [webUrl(offer?.issuer), webUrl(offer?.console)];
  return issuer && console && { host: issuer.host, console };
}

/** @param {boolean} afresh Whether the issuer must ask who it is, even if it remembers. */
async function depart(afresh) {
  const { url, state, ticket } = await askWithoutKey("sign-in/start", {});
  const target = webUrl(url);
  if (afresh) target?.searchParams.set("prompt", "login");
  sessionStorage.setItem(DEPARTURE, JSON.stringify({ state, ticket, address: location.hash }));
  leaveFor(target);
}

/** @param {Issuer} issuer @param {boolean} afresh */
export async function goToIssuer(issuer, afresh) {
  if (issuer.console.origin === location.origin) return depart(afresh);
  // What this origin stores could not be read where the issuer comes back.
  leaveFor(new URL(`?${HANDED_OVER}=${afresh ? "afresh" : "start"}${location.hash}`, issuer.console));
}

/** @returns {Departure | undefined} */
function takeDeparture() {
  const stored = sessionStorage.getItem(DEPARTURE);
  sessionStorage.removeItem(DEPARTURE);
  return stored ? JSON.parse(stored) : undefined;
}

/** @param {URLSearchParams} answer @param {Departure | undefined} departure */
async function finish(answer, departure) {
  // Otherwise a link could sign this tab in as whoever made it, or put its own words on the page.
  if (!departure || answer.get("state") !== departure.state)
    throw new Error("That sign-in was not started in this tab, or is already over. Sign in again.");
  if (answer.has("error")) {
    const description = answer.get("error_description");
    throw new Error(`The issuer did not sign you in: ${answer.get("error")}${description ? ` (${description})` : ""}`);
  }
  const { token } = await askWithoutKey("sign-in/finish", { code: answer.get("code"), ticket: departure.ticket });
  await useKey(token);
}

/**
 * Goes on with the sign-in that the address is a step of, if any, and takes that out of the address and the tab's
 * history. The promise says whether the tab is now signed in, and not on its way to the issuer.
 * @returns {Promise<boolean> | undefined}
 */
export function resumeSignIn() {
  const query = new URLSearchParams(location.search);
  const isAnswer = query.has("code") || query.has("error");
  if (!isAnswer && !query.has(HANDED_OVER)) return undefined;
  const departure = takeDeparture();
  const address = isAnswer ? departure?.address : location.hash;
  history.replaceState(null, "", location.pathname + (address || link([])));
  if (isAnswer) return finish(query, departure).then(() => true);
  return depart(query.get(HANDED_OVER) === "afresh").then(() => false);
}
