// Asks for a caller's key.

import { useKey } from "./api.js";
import { h } from "./dom.js";
import { attempt, errorNotice, form } from "./widgets.js";

/** @param {{refused?: boolean, optional?: boolean, done: () => void}} options */
export function keyPrompt({ refused, optional, done }) {
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const outcome = h("div", "slot", refused && errorNotice("The gateway no longer accepts your key."));

  async function signIn() {
    key.select();
    if (/[^ -~]/.test(key.value.trim())) throw new Error("A key has only ASCII characters.");
    await useKey(key.value.trim());
    done();
  }

  const prompt = form(
    { class: "card key-prompt stack" },
    () => attempt(prompt, outcome, signIn),
    h("img", { src: "logo.svg", alt: "", width: 40, height: 40 }),
    h("h1", {}, "Sign in to Sandgate"),
    h("p", "muted", "Use the key of one of the ", h("code", {}, "[callers]"), " in the gateway's config, or a JWT."),
    h("label", "field", h("span", "label", "Key"), key),
    outcome,
    h("button", "button primary", "Sign in"),
    optional && h("button", { type: "button", class: "button", onclick: done }, "Go on without a key"),
    h("p", "hint", "The key is kept in this tab only, until you close it."),
  );
  return h("main", "centred", prompt);
}
