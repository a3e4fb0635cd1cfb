// Says how to sign in: with a caller's key, through the issuer, or with the operator's link on a gateway that has no callers.

import { useKey } from "./api.js";
import { h } from "./dom.js";
import { goToIssuer } from "./issuer.js";
import { actionButton, attempt, errorNotice, form } from "./widgets.js";

export const linkAdvice = () => [
  "To sign in as the operator, open the link that ",
  h("code", {}, "sandgate serve"),
  " printed, or run ",
  h("code", {}, "sandgate console"),
  " for a new one.",
];

const heading = () => [
  h("img", { src: "logo.svg", alt: "", width: 40, height: 40 }),
  h("h1", {}, "Sign in to Sandgate"),
];

/** @param {{problem?: string, done: () => void}} options */
export function linkPrompt({ problem, done }) {
  const prompt = h(
    "div",
    "card key-prompt stack",
    heading(),
    h("p", "muted", linkAdvice()),
    problem && errorNotice(problem),
    h("button", { type: "button", class: "button", onclick: done }, "Go on without signing in"),
  );
  return h("main", "centred", prompt);
}

/**
 * With `afresh`, the issuer is told to ask who it is, since it would sign the same person in again.
 * @param {{problem?: string, optional?: boolean, issuer?: import("./issuer.js").Issuer, afresh?: boolean,
 *   done: () => void}} options
 */
export function keyPrompt({ problem, optional, issuer, afresh = false, done }) {
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const outcome = h("div", "slot", problem && errorNotice(problem));

  async function signIn() {
    key.select();
    if (/[^ -~]/.test(key.value.trim())) throw new Error("A key has only ASCII characters.");
    await useKey(key.value.trim());
    done();
  }

  const keyField = h("label", "field", h("span", "label", "Key"), key);
  const ways = issuer
    ? [
        h("p", "muted", "Use your organisation's login, or a key that you were given."),
        outcome,
        actionButton(
          { class: "button primary issuer" },
          outcome,
          () => goToIssuer(issuer, afresh),
          `Sign in with ${issuer.host}`,
        ),
        h("p", "divider hint", "or"),
        keyField,
        h("button", "button", "Sign in"),
      ]
    : [
        h(
          "p",
          "muted",
          "Use the key of one of the ",
          h("code", {}, "[callers]"),
          " in the gateway's config, or a JWT.",
        ),
        keyField,
        outcome,
        h("button", "button primary", "Sign in"),
      ];
  const prompt = form(
    { class: "card key-prompt stack" },
    () => attempt(prompt, outcome, signIn),
    heading(),
    ways,
    optional && h("button", { type: "button", class: "button", onclick: done }, "Go on without a key"),
    h("p", "hint", `The ${issuer ? "sign-in" : "key"} is kept in this tab only, until you close it.`),
  );
  return h("main", "centred", prompt);
}
