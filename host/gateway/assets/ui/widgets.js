// The small pieces that every page is made of.

import { ApiError } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {"good" | "bad" | "waiting" | "busy" | "neutral"} Tone */

/** @param {string} title @param {Child} subtitle @param {Child[]} actions */
export function pageHeader(title, subtitle, ...actions) {
  const heading = h("div", {}, h("h1", {}, title), h("p", "muted", subtitle));
  return h("header", "page-header", heading, h("div", "row", ...actions));
}

/** @param {string} title @param {Child} aside @param {Child[]} content */
export function panel(title, aside, ...content) {
  const header = h("header", {}, h("h2", {}, title), aside);
  return h("section", { class: "card panel", "aria-label": title }, header, ...content);
}

/** @param {Child} label @param {Tone} tone */
export const badge = (label, tone = "neutral") => h("span", `badge ${tone}`, label);

/** @param {import("./icons.js").IconName} name @param {string} title @param {Child[]} advice */
export function emptyState(name, title, ...advice) {
  return h("div", "empty", icon(name), h("h2", {}, title), h("p", "muted", ...advice));
}

export const loading = () => h("p", "loading muted", "Loading…");

/** @param {string} message @param {string} [kind] @param {string} [advice] */
export function failureNotice(message, kind, advice) {
  const text = h("p", "text", message, advice && h("span", "muted", ` ${advice}`));
  return h("div", "notice bad", icon("alert"), text, kind && h("code", {}, kind));
}

/** @param {Child[]} words */
export const warning = (...words) =>
  h("div", { class: "notice waiting", role: "alert" }, icon("alert"), h("p", "text", ...words));

/** Tells of a request that failed. @param {unknown} error @param {string} [advice] */
export function errorNotice(error, advice) {
  const message = error instanceof Error ? error.message : String(error);
  const notice = failureNotice(message, error instanceof ApiError ? error.kind : undefined, advice);
  notice.role = "alert";
  notice.classList.toggle("unreachable", error instanceof ApiError && error.status === 0);
  return notice;
}

/** Names with their values. Those with no value are left out. @param {Record<string, Child>} values */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  const entries = given.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", "facts", entries);
}

/** @param {import("./icons.js").IconName} name @param {string} label @param {(event: Event) => unknown} onclick */
export function iconButton(name, label, onclick) {
  return h("button", { type: "button", class: "icon-button", title: label, "aria-label": label, onclick }, icon(name));
}

/** Browsers have a clipboard only on HTTPS and loopback. @param {string} label @param {() => string} text */
export function copyButton(label, text) {
  return navigator.clipboard && iconButton("copy", label, () => copy(text));
}

/** @param {() => string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text());
    toast("Copied");
  } catch (error) {
    toast(`Could not copy: ${error instanceof Error ? error.message : error}`);
  }
}

/** Where `toast` speaks. The shell puts it on the page. */
export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} text */
export function toast(text) {
  const note = h("p", "toast", text);
  fill(toasts, note);
  setTimeout(() => note.remove(), 4000);
}

/**
 * Runs an action for a form or button, one at a time, and shows in `outcome` why it failed.
 * Nothing is disabled meanwhile, because that would drop the keyboard's focus.
 * @param {HTMLElement} control @param {Element} outcome @param {() => Promise<unknown>} action
 */
export async function attempt(control, outcome, action) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  fill(outcome);
  try {
    await action();
  } catch (error) {
    fill(outcome, errorNotice(error));
  } finally {
    control.ariaBusy = null;
  }
}

/**
 * A button that makes an `attempt`. It ignores the second half of a double click, which may be meant for the button
 * that was there before.
 * @param {import("./dom.js").Attributes} attributes @param {Element} outcome @param {() => Promise<unknown>} action
 * @param {Child[]} content
 */
export function actionButton(attributes, outcome, action, ...content) {
  const button = h("button", { type: "button", ...attributes }, ...content);
  button.addEventListener("click", (event) => event.detail > 1 || attempt(button, outcome, action));
  return button;
}

/** A text area that grows, where Enter submits and Shift+Enter breaks the line. @param {import("./dom.js").Attributes} attributes */
export function textBox(attributes) {
  const box = h("textarea", { rows: 1, ...attributes });
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) box.form?.requestSubmit();
  });
  return box;
}

/**
 * A form that a double click, or an Enter that is held down, sends only once.
 * @param {import("./dom.js").Attributes} attributes @param {() => unknown} submit @param {Child[]} content
 */
export function form(attributes, submit, ...content) {
  const element = h("form", attributes, ...content);
  element.addEventListener("click", (event) => {
    const button = event.target instanceof Element && event.target.closest("button");
    if (button && button.type === "submit" && event.detail > 1) event.preventDefault();
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.repeat && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
  });
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}
