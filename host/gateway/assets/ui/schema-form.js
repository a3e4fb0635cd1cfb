// Makes form fields from a JSON Schema. What has no better control is typed as JSON, as is a value that its control
// could not give back unchanged.

import { fill, focusFirstField, h, uniqueId } from "./dom.js";
import { jsonView } from "./json.js";
import { asText, demandsOf, isObject, shapeOf } from "./schema.js";
import {
  checksControl,
  choiceControl,
  isSame,
  jsonControl,
  nameOf,
  numberControl,
  textControl,
  written,
} from "./schema-controls.js";

/** @typedef {import("./types.js").Schema} Schema */
/** @typedef {import("./schema.js").Shape} Shape */
/** @typedef {import("./schema-controls.js").Field} Field */
/** @typedef {Field & {kind: "single" | "json" | "several"}} Control */
/**
 * @typedef {object} Place
 * @property {string} name
 * @property {boolean} required
 * @property {unknown} value To start from.
 * @property {number} depth
 * @property {Schema} root
 * @property {{fields: number, choices: number}} room How many more the form may have.
 * @property {HTMLElement} [action] Shown beside the label.
 */

/** Deeper values are typed as JSON, which also ends a schema that refers to itself. */
const MAX_DEPTH = 4;
const ROOM = { fields: 300, choices: 5000 };
const MAX_DESCRIPTION = 2000;
const MAX_CHECKS = 30;
const YES_OR_NO = [{ value: true }, { value: false }];

/** Written out only when it is opened, since every field of a form may refer to one large schema. @param {Schema} schema */
export function schemaView(schema) {
  const view = h("details", "schema", h("summary", "hint", "Schema"));
  view.addEventListener("toggle", () => view.append(jsonView(schema)), { once: true });
  return view;
}

/** @param {Record<string, unknown>} properties @param {Schema} schema @param {Place} place @returns {Field} */
function objectControl(properties, schema, place) {
  const given = new Map(Object.entries(place.value ?? {}));
  const needed = place.required && Array.isArray(schema.required) ? schema.required : [];
  const inner = { ...place, depth: place.depth + 1, action: undefined };
  const others = [...given.keys()].filter((name) => !Object.hasOwn(properties, name));
  const fields = [...Object.keys(properties), ...others].map((name) => ({
    name,
    ...field(properties[name], { ...inner, name, required: needed.includes(name), value: given.get(name) }),
  }));
  function read() {
    const entries = fields.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined);
    return entries.length || place.required ? Object.fromEntries(entries) : undefined;
  }
  const elements = fields.map(({ element }) => element);
  return { element: h("div", "slot stack", elements), read };
}

/** @param {Schema} schema @param {unknown[]} values @param {Place} place @returns {Field} */
function listControl({ items: itemSchema }, values, place) {
  /** @type {Set<Field>} */
  const items = new Set();
  const list = h("div", "slot stack");
  const onclick = () => focusFirstField(addItem(undefined, { ...ROOM }));
  const add = h("button", { type: "button", class: "button", onclick }, "Add an item");
  let added = 0;

  /** @param {unknown} value @param {Place["room"]} room */
  function addItem(value, room) {
    const action = h("button", { type: "button", class: "field-action" }, "Remove");
    const name = `Item ${++added}`;
    const item = field(itemSchema, { ...place, name, required: true, value, depth: place.depth + 1, room, action });
    action.addEventListener("click", ({ detail }) => {
      // The second half of a double click would remove the item that has moved up.
      if (detail > 1) return;
      items.delete(item);
      item.element.remove();
      add.focus();
    });
    items.add(item);
    list.append(item.element);
    return item.element;
  }

  for (const value of values) addItem(value, place.room);
  function read() {
    const given = [...items].map((item) => item.read()).filter((value) => value !== undefined);
    return given.length ? given : undefined;
  }
  return { element: h("div", "stack", list, h("div", "row", add)), read };
}

/** The fields of an object or the items of a list, if they are known and fit. @param {Shape} shape @param {Place} place */
function nestedControl({ schema, type }, place) {
  const { value, room, required } = place;
  /** @param {number} size */
  function fits(size) {
    if (place.depth >= MAX_DEPTH || size > room.fields) return false;
    room.fields -= size;
    return true;
  }
  if (type === "object" && (value === undefined || isObject(value))) {
    const properties = isObject(schema.properties) ? schema.properties : {};
    const size = Object.keys(properties).length;
    const takesAny = Boolean(schema.additionalProperties || schema.patternProperties);
    const takesNone = !takesAny && (schema.additionalProperties === false || isObject(schema.properties));
    if ((size > 0 || (takesNone && place.depth === 0)) && fits(size)) return objectControl(properties, schema, place);
  }
  if (type === "array" && (value === undefined || Array.isArray(value))) {
    const item = shapeOf(schema.items, place.root);
    if (item.choices && item.choices.length <= MAX_CHECKS)
      return exact(checksControl(schema, item.choices, value), value);
    const values = value ?? (required && schema.default === undefined ? [undefined] : []);
    if ((item.type || item.choices) && fits(values.length)) return listControl(schema, values, place);
  }
  return undefined;
}

/** The control, if it gives back the value that it started from. @param {Field} control @param {unknown} value */
const exact = (control, value) => (isSame(control.read(), value) ? control : undefined);

/** @param {Shape} shape @param {Place} place @returns {Control} */
function controlFor(shape, place) {
  const { schema, type } = shape;
  const { name, value, room } = place;
  const listed = shape.choices && shape.choices.length <= room.choices ? shape.choices : undefined;
  room.choices -= listed?.length ?? 0;
  const choices = listed ?? (type === "boolean" ? YES_OR_NO : undefined);
  const usual = choices?.find((choice) => isSame(choice.value, schema.default)) ?? { value: schema.default };
  const placeholder = usual.value == null ? "" : `Default: ${nameOf(usual)}`;

  let single;
  if (choices) single = choiceControl(choices, placeholder, value);
  else if (type === "number" || type === "integer") single = numberControl(shape, name, placeholder, value);
  else if (type === "string") single = textControl(schema, placeholder, value);
  if (single && exact(single, value)) return { ...single, kind: "single" };
  const nested = !single && nestedControl(shape, place);
  if (nested) return { ...nested, kind: "several" };
  return { ...jsonControl(name, placeholder || (type === "array" ? "[ … ] as JSON" : "JSON"), value), kind: "json" };
}

/** The values that an empty control cannot stand for, since it means "left out". @param {Shape} shape @param {Place} place */
function blanksOf({ schema, type, nullable, choices }, { required, value }) {
  const canBeEmpty = !choices && !schema.minLength && !schema.minItems && !(type === "string" && schema.format);
  const empty = type === "string" ? "" : type === "array" ? [] : undefined;
  /** @type {unknown[]} */
  const blanks = [canBeEmpty ? empty : undefined, nullable ? null : undefined];
  if (type === "object" && !required && isSame(value, {})) blanks.unshift({});
  return blanks.filter((blank) => blank !== undefined);
}

/**
 * Buttons that each put a blank value in the place of `control`.
 * @param {Field} control @param {unknown[]} blanks @param {unknown} chosen @param {string} labelId
 */
function withBlanks(control, blanks, chosen, labelId) {
  const element = h("div", "field-value");
  const buttons = blanks.map((blank) => {
    const onclick = () => choose(blank === chosen ? undefined : blank);
    const attributes = { type: "button", class: "field-action", "aria-describedby": labelId, onclick };
    return h("button", attributes, blank === null ? "Set to null" : "Set to empty");
  });
  /** @param {unknown} blank */
  function choose(blank) {
    chosen = blank;
    for (const [place, button] of buttons.entries()) button.ariaPressed = String(blanks[place] === blank);
    fill(element, blank === undefined ? control.element : h("p", "blank mono", written(blank)));
  }
  choose(chosen);
  return { element, buttons, read: () => (chosen === undefined ? control.read() : chosen) };
}

/** What a required value is sent as, if it is left empty. @param {Shape} shape @param {Place} place */
function assumedValue({ schema, type }, { depth }) {
  if (schema.default !== undefined) return schema.default;
  if (type === "array" && !schema.minItems) return [];
  return depth === 0 && type === "object" && !schema.required?.length ? {} : undefined;
}

/** @param {string} words */
const lettersOf = (words) => words.toLowerCase().replace(/[\s_-]/g, "");

/** @param {unknown} given @param {Place} place @returns {Field} */
function field(given, place) {
  const shape = shapeOf(given, place.root);
  const { schema } = shape;
  const blanks = place.depth > 0 ? blanksOf(shape, place) : [];
  const blank = blanks.find((candidate) => isSame(candidate, place.value));
  const control = controlFor(shape, blank === undefined ? place : { ...place, value: undefined });
  if (place.depth === 0 && shape.type === "object" && control.kind === "several") return control;

  const assumed = assumedValue(shape, place);
  const required = place.required && assumed === undefined;
  const title = (place.depth > 0 && !place.action && asText(schema.title)) || place.name;
  const [id, labelId, descriptionId] = [uniqueId(), uniqueId(), uniqueId()];
  const words = asText(schema.description);
  const isCut = words !== undefined && words.length > MAX_DESCRIPTION;
  const description =
    words && h("p", { class: "hint text", id: descriptionId }, words.slice(0, MAX_DESCRIPTION), isCut && "…");
  const isGroup = control.kind === "several";
  control.element.id = id;
  if (!isGroup) control.element.toggleAttribute("required", required);
  if (description) control.element.setAttribute("aria-describedby", descriptionId);

  const key = lettersOf(title) !== lettersOf(place.name) && place.name;
  const traits = new Set([key, ...demandsOf(shape), required && !place.action && "required"].filter(Boolean));
  const label = h(isGroup ? "span" : "label", { class: "label", id: labelId, for: !isGroup && id }, title);
  const value = withBlanks(control, blanks, blank, labelId);
  const hasInsides = control.kind === "json" && Object.values(schema).some((part) => part instanceof Object);
  return {
    element: h(
      "div",
      isGroup ? { class: "schema-field nested", role: "group", "aria-labelledby": labelId } : "schema-field",
      h("div", "row", label, h("span", "hint", [...traits].join(" · "))),
      isGroup ? [description, value.element] : [value.element, description],
      (hasInsides || isCut) && schemaView(schema),
      h("div", "field-actions", value.buttons, place.action),
    ),
    read() {
      const read = value.read();
      return read === undefined && place.required ? assumed : read;
    },
  };
}

/** Sending such a form has real effects, so Enter does it only together with Ctrl or ⌘. @param {KeyboardEvent} event */
export function submitOnCtrlEnter(event) {
  const { key, target, ctrlKey, metaKey, isComposing, repeat } = event;
  if (key !== "Enter" || isComposing || !(target instanceof HTMLElement)) return;
  if (ctrlKey || metaKey || target.matches("input, select")) event.preventDefault();
  if ((ctrlKey || metaKey) && !repeat) target.closest("form")?.requestSubmit();
}

/** @param {Schema} schema @param {string} name Labels a value that is no object. @param {unknown} [value] To start from. */
export const schemaForm = (schema, name, value) =>
  field(schema, { name, required: true, value, depth: 0, root: schema, room: { ...ROOM } });
