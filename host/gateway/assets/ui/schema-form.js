// Makes form fields from a JSON Schema. What has no better control is typed as JSON.

import { h, uniqueId } from "./dom.js";
import { parseTyped } from "./json.js";
import { textBox } from "./widgets.js";

/** @typedef {import("./types.js").Schema} Schema */
/** @typedef {{element: HTMLElement, read: () => unknown}} Field `read` gives `undefined` if it was left empty. */
/** @typedef {{name: string, required: boolean, value: unknown, depth: number, root: Schema}} Place */

/** Deeper objects are typed as JSON, which also ends a schema that refers to itself. */
const MAX_DEPTH = 3;
const MAX_FIELDS = 100;

/** @param {unknown} value @returns {value is Record<string, any>} */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** Follows local references, and takes the X out of "X or null". @param {unknown} given @param {Schema} root */
function simplified(given, root) {
  let schema = isObject(given) ? given : {};
  for (let hops = 0; hops < 8; hops++) {
    const { $ref, anyOf, oneOf, allOf, ...own } = schema;
    const choices = [anyOf ?? oneOf ?? allOf ?? []].flat().filter((choice) => choice?.type !== "null");
    if (typeof $ref === "string" && $ref.startsWith("#/")) {
      const keys = $ref.split("/").slice(1);
      schema = { ...keys.reduce((found, key) => found?.[key], root), ...own };
    } else if (choices.length && choices.every((choice) => choice?.const !== undefined)) {
      schema = { ...own, enum: choices.map((choice) => choice.const) };
    } else if (choices.length === 1) schema = { ...choices[0], ...own };
    else break;
  }
  const types = [schema.type ?? (schema.properties ? "object" : [])].flat().filter((type) => type !== "null");
  return /** @type {Schema} */ ({ ...schema, type: types.length === 1 ? types[0] : undefined });
}

/** @param {unknown} value */
const written = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** @param {unknown[]} choices @param {string} placeholder @param {unknown} value @returns {Field} */
function choiceControl(choices, placeholder, value) {
  const options = choices.map((choice) =>
    h("option", { selected: written(choice) === written(value) }, written(choice)),
  );
  const element = h("select", {}, h("option", { value: "" }, placeholder || "Not set"), options);
  return { element, read: () => choices[element.selectedIndex - 1] };
}

/** @param {Schema} schema @param {string} placeholder @param {Place} place @returns {Field} */
function numberControl(schema, placeholder, { name, value }) {
  const element = h("input", { type: "number", step: schema.type === "integer" ? 1 : "any", placeholder });
  if (typeof schema.minimum === "number") element.min = String(schema.minimum);
  if (typeof schema.maximum === "number") element.max = String(schema.maximum);
  element.value = written(value);
  // The field also takes 007, .5 and 5.e1, which JSON does not.
  const asJson = () =>
    element.value
      .replace(/^(-?)0*(?=\d)/, "$1")
      .replace(/(?<!\d)\./, "0.")
      .replace(/\.(?!\d)/, "");
  return { element, read: () => (element.value ? parseTyped(name, asJson()) : undefined) };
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

/** @param {Schema} schema @param {Place} place @returns {Field} */
function control(schema, place) {
  const { name, value } = place;
  const placeholder = schema.default == null ? "" : `Default: ${written(schema.default)}`;
  if (Array.isArray(schema.enum)) return choiceControl(schema.enum, placeholder, value);
  if (schema.type === "boolean") return choiceControl([true, false], placeholder, value);
  if (schema.type === "number" || schema.type === "integer") return numberControl(schema, placeholder, place);
  if (schema.type === "string") {
    const element = textBox({ placeholder, spellcheck: "false", autocapitalize: "off" });
    element.value = written(value);
    return { element, read: () => element.value || undefined };
  }
  return jsonControl(name, placeholder || (schema.type === "array" ? "[ … ] as JSON" : "JSON"), value);
}

/** @param {Schema} schema @param {Place} place @returns {Field} */
function group(schema, place) {
  const { value, depth } = place;
  const needed = place.required && Array.isArray(schema.required) ? schema.required : [];
  const fields = Object.entries(schema.properties).map(([name, inner]) => {
    const given = isObject(value) && Object.hasOwn(value, name) ? value[name] : undefined;
    return {
      name,
      ...field(inner, { ...place, name, required: needed.includes(name), value: given, depth: depth + 1 }),
    };
  });
  function read() {
    const entries = fields.map(({ name, read }) => [name, read()]).filter(([, given]) => given !== undefined);
    return entries.length || place.required ? Object.fromEntries(entries) : undefined;
  }
  const elements = fields.map(({ element }) => element);
  if (depth === 0) return { element: h("div", "slot stack", elements), read };
  return { element: h("fieldset", "stack", h("legend", "label", place.name), elements), read };
}

/** @param {unknown} given @param {Place} place @returns {Field} */
function field(given, place) {
  const schema = simplified(given, place.root);
  const size = isObject(schema.properties) ? Object.keys(schema.properties).length : -1;
  if (size >= Math.min(place.depth, 1) && size <= MAX_FIELDS && place.depth < MAX_DEPTH) return group(schema, place);

  const { element, read } = control(schema, place);
  const description =
    typeof schema.description === "string" && h("p", { class: "hint text", id: uniqueId() }, schema.description);
  // Arguments of which the schema demands nothing may be left empty.
  const fallback = place.depth === 0 && schema.type === "object" && !schema.required?.length ? {} : undefined;
  const assumed = schema.default === undefined ? fallback : schema.default;
  const required = place.required && assumed === undefined;
  element.id = uniqueId();
  element.toggleAttribute("required", required);
  if (description) element.setAttribute("aria-describedby", description.id);
  const traits = h("span", "hint", [schema.type, required && "required"].filter(Boolean).join(" · "));
  const label = h("div", "row", h("label", { class: "label", for: element.id }, place.name), traits);
  return {
    element: h("div", "field", label, element, description),
    read: () => {
      const value = read();
      return value === undefined && place.required ? assumed : value;
    },
  };
}

/** @param {Schema} schema @param {string} name Labels a value that is no object. @param {unknown} [value] To start from. */
export function schemaForm(schema, name, value) {
  return field(schema, { name, required: true, value, depth: 0, root: schema });
}
