// The controls that each take one value of a schema's form.

import { h } from "./dom.js";
import { count } from "./format.js";
import { parseTyped } from "./json.js";

/** @typedef {import("./types.js").Schema} Schema */
/** @typedef {import("./schema.js").Choice} Choice */
/** @typedef {{element: HTMLElement, read: () => unknown}} Field `read` gives `undefined` if it was left empty. */

/** The type of input that checks each format. @type {Map<unknown, string>} */
const INPUT_TYPES = new Map([
  ["email", "email"],
  ["uri", "url"],
  ["date", "date"],
]);
const DATE_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i;
const SOME_TIME = "2030-01-31T09:00:00Z";

/** @param {unknown} a @param {unknown} b */
export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** @param {unknown} value */
export const written = (value) => (typeof value === "string" && value ? value : (JSON.stringify(value) ?? ""));

/** @param {Choice} choice */
export const nameOf = ({ value, title }) => title ?? written(value);

/** @param {Choice[]} choices @param {string} placeholder @param {unknown} value @returns {Field} */
export function choiceControl(choices, placeholder, value) {
  const options = choices.map((choice) => h("option", { selected: isSame(choice.value, value) }, nameOf(choice)));
  const element = h("select", {}, h("option", { value: "" }, placeholder || "Not set"), options);
  return { element, read: () => choices[element.selectedIndex - 1]?.value };
}

/** Any number of the choices. @param {Schema} schema @param {Choice[]} choices @param {unknown} value @returns {Field} */
export function checksControl({ minItems, maxItems }, choices, value) {
  const given = Array.isArray(value) ? value : [];
  const boxes = choices.map((choice) =>
    h("input", { type: "checkbox", checked: given.some((item) => isSame(item, choice.value)) }),
  );
  const chosen = () => choices.filter((_, place) => boxes[place].checked).map((choice) => choice.value);
  function check() {
    const { length } = chosen();
    const tooFew = length > 0 && length < minItems && `Choose at least ${minItems}.`;
    boxes[0]?.setCustomValidity(tooFew || (length > maxItems ? `Choose at most ${maxItems}.` : ""));
  }
  check();
  const labels = choices.map((choice, place) => h("label", {}, boxes[place], nameOf(choice)));
  const element = h("div", { class: "row checks", onchange: check }, labels);
  return { element, read: () => (chosen().length ? chosen() : undefined) };
}

/** @param {import("./schema.js").Shape} shape @param {string} name @param {string} placeholder @param {unknown} value @returns {Field} */
export function numberControl({ schema, type }, name, placeholder, value) {
  const element = h("input", { type: "number", step: type === "integer" ? 1 : "any", placeholder });
  if (typeof schema.minimum === "number")
    element.min = String(type === "integer" ? Math.ceil(schema.minimum) : schema.minimum);
  if (typeof schema.maximum === "number") element.max = String(schema.maximum);
  if (/^-?\d/.test(JSON.stringify(value))) element.value = JSON.stringify(value);
  // The field also takes 007, .5 and 5.e1, which JSON does not.
  const asJson = () =>
    element.value
      .replace(/^(-?)0*(?=\d)/, "$1")
      .replace(/(?<!\d)\./, "0.")
      .replace(/\.(?!\d)/, "");
  return { element, read: () => (element.value ? parseTyped(name, asJson()) : undefined) };
}

/** A `pattern` is left to the gateway, because a stranger's could freeze the tab. @param {Schema} schema @param {string} text */
function problemWith({ minLength, maxLength, format }, text) {
  const { length } = [...text];
  if (length < minLength) return `Use at least ${count(minLength, "character")}.`;
  if (length > maxLength) return `Use at most ${count(maxLength, "character")}.`;
  return format === "date-time" && !DATE_TIME.test(text) ? `Write a time such as ${SOME_TIME}.` : "";
}

/** @param {Schema} schema @param {string} placeholder @param {unknown} value @returns {Field} */
export function textControl(schema, placeholder, value) {
  const isTime = schema.format === "date-time";
  const type = isTime ? "text" : INPUT_TYPES.get(schema.format);
  const attributes = { placeholder: placeholder || (isTime && SOME_TIME), spellcheck: "false", autocapitalize: "off" };
  const element = type ? h("input", { type, ...attributes }) : h("textarea", { rows: 1, ...attributes });
  const check = () => element.setCustomValidity(element.value && problemWith(schema, element.value));
  if (typeof value === "string") element.value = value;
  check();
  element.addEventListener("input", check);
  return { element, read: () => element.value || undefined };
}

/** @param {string} name @param {string} placeholder @param {unknown} value @returns {Field} */
export function jsonControl(name, placeholder, value) {
  const element = h("textarea", { class: "mono", rows: 2, spellcheck: "false", placeholder });
  element.value = JSON.stringify(value, null, 2) ?? "";
  function read() {
    try {
      return element.value.trim() ? parseTyped(name, element.value) : undefined;
    } catch (error) {
      element.focus();
      throw error;
    }
  }
  return { element, read };
}
