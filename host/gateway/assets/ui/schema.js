// Reads a JSON Schema from a peer, which may be malformed, into what a form needs of it.

/** @typedef {import("./types.js").Schema} Schema */
/** @typedef {{value: unknown, title?: string}} Choice */
/** @typedef {{schema: Schema, type?: string, nullable: boolean, choices?: Choice[]}} Shape */

const MAX_HOPS = 8;
const MAX_CHOICES = 1000;
const LIMITS = ["minLength", "maxLength", "minItems", "maxItems"];

/** A number that `parseJson` keeps raw has no prototype. @param {unknown} value @returns {value is Record<string, any>} */
export const isObject = (value) => value instanceof Object && !Array.isArray(value);

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" && value ? value : undefined);

/** @param {string} reference @param {Schema} root */
function resolved(reference, root) {
  const keys = reference.split("/").slice(1);
  const target = keys.reduce((found, key) => found?.[key.replaceAll("~1", "/").replaceAll("~0", "~")], root);
  // A definition's title names its type, which several fields may share.
  return { ...target, title: undefined };
}

/** Follows local references, and takes the X out of "X or null". @param {unknown} given @param {Schema} root @returns {Shape} */
export function shapeOf(given, root) {
  let schema = isObject(given) ? given : {};
  let nullable = false;
  for (let hops = 0; hops < MAX_HOPS; hops++) {
    const { $ref, ...beside } = schema;
    const { anyOf, oneOf, allOf, ...own } = beside;
    const all = [anyOf ?? oneOf ?? allOf ?? []].flat();
    const options = all.filter((option) => option?.type !== "null");
    nullable ||= options.length < all.length;
    if (typeof $ref === "string" && /^#(\/|$)/.test($ref)) schema = { ...resolved($ref, root), ...beside };
    else if (options.length && options.every((option) => option?.const !== undefined)) {
      schema = { ...own, enum: options.map((option) => option.const), enumNames: options.map(({ title }) => title) };
    } else if (options.length === 1) schema = { ...options[0], ...own };
    else break;
  }
  const all = [schema.type ?? (schema.properties ? "object" : [])].flat();
  const types = all.filter((type) => type !== "null");
  const values = schema.const === undefined ? schema.enum : [schema.const];
  // A limit such as 2^63 is kept raw by `parseJson`, and comparing with it would throw.
  const unusable = LIMITS.filter((limit) => limit in schema && typeof schema[limit] !== "number");
  return {
    schema: Object.fromEntries(Object.entries(schema).filter(([key]) => !unusable.includes(key))),
    type: types.length === 1 ? asText(types[0]) : undefined,
    nullable: nullable || types.length < all.length || schema.nullable === true,
    choices:
      Array.isArray(values) && values.length <= MAX_CHOICES
        ? values.map((value, place) => ({ value, title: asText(schema.enumNames?.[place]) }))
        : undefined,
  };
}

/** Such as "2 to 5 items". @param {unknown} least @param {unknown} most @param {string} [unit] */
function range(least, most, unit) {
  const [hasLeast, hasMost] = [typeof least === "number", typeof most === "number"];
  const words = hasLeast && hasMost ? `${least} to ${most}` : hasLeast ? `at least ${least}` : `at most ${most}`;
  const plural = (hasMost ? most : least) === 1 ? "" : "s";
  return (hasLeast || hasMost) && (unit ? `${words} ${unit}${plural}` : words);
}

/** What a value must be, in a few words each. @param {Shape} shape */
export function demandsOf({ schema, type }) {
  return [
    (type === "string" && asText(schema.format)) || type,
    range(schema.minimum, schema.maximum),
    range(schema.minLength, schema.maxLength, "character"),
    range(schema.minItems, schema.maxItems, "item"),
    asText(schema.pattern) && `matches ${schema.pattern}`,
  ];
}
