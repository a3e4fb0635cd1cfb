// A task that waits for its caller's credentials, with the link that connects the account.

import { link, webUrl } from "./address.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { textOf } from "./parts.js";
import { steady } from "./steady.js";
import { inTurn } from "./succession.js";
import { consentOf, personOf } from "./task.js";
import { actionButton, copyButton } from "./widgets.js";

/** It opens a tab, since a chat would not outlast the trip to the issuer. @param {string} account @param {string} person @param {URL} url */
function connectLink(account, person, url) {
  // Only a tab with an opener starts with this one's key, and only the console may be trusted with an opener.
  const target =
    url.origin === location.origin
      ? { href: link(["accounts"], { connect: account, for: person }), rel: "opener" }
      : { href: url.href, rel: "noreferrer" };
  return h("a", { class: "button primary", target: "_blank", ...target }, `Connect ${account}`);
}

/**
 * @param {import("./types.js").Task} task @param {import("./types.js").Me} me
 * @param {(answer: import("./types.js").Answer) => Promise<unknown>} send
 */
export function consentCard(task, me, send) {
  const { account, url: given } = consentOf(task) ?? {};
  const [url, person] = [webUrl(given), personOf(task)];
  // A visitor sees only tasks of its own, whoever it must sign in as.
  const isOwn = person === me.name || me.name === null;
  const outcome = h("div", "slot");
  const decline = () => send({ decline: true, question: task.status.message?.messageId });

  const [title, text] =
    account && url
      ? [
          isOwn ? `The task needs your ${account} account` : `The task waits for ${person} to connect ${account}`,
          `It goes on by itself once that is connected. The link works only for ${person}.`,
        ]
      : ["The task needs credentials", textOf(task.status.message?.parts)];
  const card = h(
    "article",
    { class: "card attention stack", "aria-label": "Credentials needed", tabindex: -1 },
    h("header", {}, icon("accounts"), h("div", {}, h("h2", {}, title), h("p", "text muted", text))),
    url &&
      h(
        "div",
        "consent-link",
        h("code", {}, url.href),
        copyButton("Copy the link", () => url.href),
      ),
    outcome,
    h(
      "div",
      "decision",
      actionButton({ class: "button" }, outcome, decline, "Decline"),
      isOwn && account && url && connectLink(account, person, url),
    ),
  );
  return inTurn(task, undefined, steady(card));
}
