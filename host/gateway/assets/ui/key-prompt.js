// Says how to sign in: with a caller's key, or with the operator's link on a gateway that has no callers.

import { useKey } from "./api.js";
import { h } from "./dom.js";
import { attempt, errorNotice, form } from "./widgets.js";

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

/** @param {{problem?: string, optional?: boolean, done: () => void}} options */
export function keyPrompt({ problem, optional, done }) {
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const outcome = h("div", "slot", problem && errorNotice(problem));

  async function signIn() {
    key.select();
    if (/[^ -~]/.test(key.value.trim())) throw new Error("A key has only ASCII characters.");
    await useKey(key.value.trim());
    done();
  }

  const prompt = form(
    { class: "card key-prompt stack" },
    () => attempt(prompt, outcome, signIn),
    heading(),
    h("p", "muted", "Use the key of one of the ", h("code", {}, "[callers]"), " in the gateway's config, or a JWT."),
    h("label", "field", h("span", "label", "Key"), key),
    outcome,
    h("button", "button primary", "Sign in"),
    optional && h("button", { type: "button", class: "button", onclick: done }, "Go on without a key"),
    h("p", "hint", "The key is kept in this tab only, until you close it."),
  );
  return h("main", "centred", prompt);
}
