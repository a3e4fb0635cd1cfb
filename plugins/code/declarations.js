// Writes tools as TypeScript declarations, in few characters. A type has a budget: an object's own fields come first,
// and what is left is shared among the objects inside it.

/** @import { Json, Tool } from "sandgate" */

/** Budgets, in characters. Only the best matches are declared, since a model is sent them again in each turn. */
const BUDGETS = { description: 600, args: 2400, result: 1600, summary: 100 };
const DECLARED = 3;
/** A field's description is cut to the first of these lengths at which the whole type fits. */
const NOTE_LENGTHS = [160, 60, 0];
/** Bounds on the work for one type, in schemas within each other and in schemas read. */
const DEEPEST = 16;
const MOST_STEPS = 4000;
/** The room that the values of an `enum` have, however little or much is left. */
const ENUM_ROOM = { least: 120, most: 600 };

const IDENTIFIER = /^[a-z_$][\w$]*$/i;
/** A result's fields are cut from the end, so what names a thing goes first, and links go last. */
const NAME = /^(name|title|login|username)$/;
const LINK = /(^|_)(url|uri|href|links)$|[a-z](Url|Uri)$/;

/** @param {Tool[]} tools The best match first. */
export function declarationsOf(tools) {
  const declarations = tools.slice(0, DECLARED).map(declarationOf);
  const others = tools.slice(DECLARED).map(({ name, description }) => {
    return `// ${name}: ${shortened(description.split("\n")[0], BUDGETS.summary)}`;
  });
  const list = others.length
    ? [["// Search for one of these by name to see its declaration:", ...others].join("\n")]
    : [];
  return [...declarations, ...list].join("\n\n");
}

/** @param {Tool} tool */
function declarationOf({ name, description, inputSchema, extra }) {
  const path = IDENTIFIER.test(name) ? `tools.${name}` : `tools[${JSON.stringify(name)}]`;
  const args = typeOf(inputSchema, BUDGETS.args, true);
  const result = typeOf(resultOf(extra?.outputSchema), BUDGETS.result, false);
  const signature = `${path}(${args === "{}" ? "" : `args: ${args}`}): Promise<${result}>`;
  return [comment(shortened(description, BUDGETS.description)), signature].filter(Boolean).join("\n");
}

/**
 * A REST operation's list is described as `{result?: [...]}`, since MCP's results are objects. A program gets it bare.
 * @param {Json} schema
 */
function resultOf(schema) {
  const { type, properties, ...others } = schema ?? {};
  const isWrapper = type === "object" && String(Object.keys({ ...properties, ...others })) === "result";
  return isWrapper && properties?.result?.type === "array" ? properties.result : schema;
}

/**
 * @param {Json} schema
 * @param {number} room
 * @param {boolean} isInput
 */
function typeOf(schema, room, isInput) {
  let type = "";
  // A result's nested fields are worth more than its notes.
  for (const noteLength of isInput ? NOTE_LENGTHS : [0]) {
    const writer = new Writer(schema, noteLength, isInput);
    type = writer.type(schema, room, []);
    if (!writer.hasCut) break;
  }
  return type;
}

class Writer {
  hasCut = false;
  #steps = 0;

  /**
   * @param {Json} root What `$ref` points into.
   * @param {number} noteLength
   * @param {boolean} isInput Whether to show defaults, and to keep required fields before others.
   */
  constructor(root, noteLength, isInput) {
    this.root = root;
    this.noteLength = noteLength;
    this.isInput = isInput;
  }

  /**
   * @param {Json} schema
   * @param {number} room
   * @param {Json[]} within The schemas that are being written.
   */
  type(schema, room, within) {
    return this.#choices(schema, room, within).join(" | ");
  }

  /**
   * The members of the union that the schema is.
   * @param {Json} given
   * @param {number} room
   * @param {Json[]} within
   * @returns {string[]}
   */
  #choices(given, room, within) {
    if (given === false) return ["never"];
    const schema = this.#flat(given, 0);
    if (within.length > DEEPEST || this.#steps++ > MOST_STEPS) return ["unknown"];
    // A schema that contains itself has had its fields shown.
    const identity = schema.properties ?? schema.items ?? schema.anyOf ?? schema.oneOf;
    if (identity && within.includes(identity)) return [schema.properties ? "object" : "unknown"];
    const path = [...within, identity];

    const { anyOf, oneOf, ...shared } = schema;
    const values = "const" in schema ? [schema.const] : listOf(schema.enum);
    const branches = listOf(anyOf ?? oneOf);
    let choices;
    if (values.length) {
      choices = values.map((value) => JSON.stringify(value));
    } else if (branches.some((branch) => Object.keys(branch ?? {}).some((key) => key !== "required"))) {
      const share = room / (branches.filter((branch) => branch?.type !== "null").length || 1);
      choices = branches.flatMap((branch) => this.#choices({ allOf: [shared, branch] }, share, [...within, branches]));
    } else {
      const implied = schema.properties || schema.additionalProperties ? "object" : schema.items && "array";
      choices = [schema.type ?? implied].flat().map((type) => this.#ofType(type, schema, room, path));
    }
    if (schema.nullable === true) choices.push("null");
    if (!choices.length || choices.includes("unknown")) return ["unknown"];
    const distinct = [...new Set(choices)];
    const some = Math.max(room, ENUM_ROOM.least);
    const kept = fitting(distinct, values.length ? Math.min(some, ENUM_ROOM.most) : 2 * some);
    if (kept.length === distinct.length || (distinct.length === 1 && !values.length)) return distinct;
    this.hasCut ||= !values.length || room < ENUM_ROOM.most;
    return [...kept, "…"];
  }

  /**
   * The schema with its `$ref` and `allOf` merged into it.
   * @param {Json} schema
   * @param {number} depth
   * @returns {Json}
   */
  #flat(schema, depth) {
    if (typeof schema !== "object" || schema === null) return {};
    if (!schema.$ref && !schema.allOf) return schema;
    if (depth > DEEPEST || this.#steps++ > MOST_STEPS) return {};
    const { $ref, allOf, ...own } = schema;
    const parts = [this.#target($ref), ...listOf(allOf)].map((part) => this.#flat(part, depth + 1));
    return [...parts, own].reduce(merged);
  }

  /** @param {unknown} reference */
  #target(reference) {
    if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return undefined;
    const keys = reference.split("/").slice(1);
    return keys.reduce((schema, key) => schema?.[unescaped(key)], this.root);
  }

  /**
   * @param {unknown} type
   * @param {Json} schema
   * @param {number} room
   * @param {Json[]} within
   */
  #ofType(type, schema, room, within) {
    if (type === "object") return this.#object(schema, room, within);
    if (type === "array") return this.#array(schema, room, within);
    if (type === "integer") return "number";
    return ["string", "number", "boolean", "null"].find((known) => known === type) ?? "unknown";
  }

  /**
   * @param {Json} schema
   * @param {number} room
   * @param {Json[]} within
   */
  #array(schema, room, within) {
    const tuple = listOf(schema.prefixItems ?? schema.items);
    if (tuple.length && tuple.length <= DEEPEST) {
      return `[${tuple.map((item) => this.type(item, room / tuple.length, within)).join(", ")}]`;
    }
    const choices = this.#choices(schema.items, room, within);
    return choices.length > 1 ? `(${choices.join(" | ")})[]` : `${choices[0]}[]`;
  }

  /**
   * @param {Json} schema
   * @param {number} room
   * @param {Json[]} within
   */
  #object(schema, room, within) {
    const { properties, additionalProperties: rest } = schema;
    const names = Object.keys(properties ?? {});
    if (!names.length) {
      if (rest && Object.keys(rest).length) return `Record<string, ${this.type(rest, room, within)}>`;
      return rest === false || (properties && within.length === 1 && !rest) ? "{}" : "object";
    }
    const required = listOf(schema.required);
    const rank = (/** @type {string} */ name) =>
      this.isInput ? -required.includes(name) : Number(LINK.test(name)) - Number(NAME.test(name));
    names.sort((one, other) => rank(one) - rank(other));

    const hadCut = this.hasCut;
    const fields = [];
    let spare = room - "({; …} | null)[]".length;
    for (const name of room > 0 ? names : []) {
      const key = IDENTIFIER.test(name) ? name : JSON.stringify(name);
      const head = `${this.#note(properties[name])}${key}${required.includes(name) ? "" : "?"}: `;
      this.hasCut = false;
      const type = this.type(properties[name], 0, within);
      const length = head.length + type.length + 2;
      if (length > spare) break;
      spare -= length;
      fields.push({ name, head, type, isShort: this.hasCut });
    }
    const isWhole = fields.length === names.length;
    this.hasCut = hadCut || !isWhole;

    const short = fields.filter(({ isShort }) => isShort);
    for (const [index, field] of isWhole ? short.entries() : []) {
      // Among many, equal shares would be too small to show anything, so the first get more.
      const share = spare / Math.min(short.length - index, 6);
      const type = this.type(properties[field.name], field.type.length + share, within);
      const growth = type.length - field.type.length;
      if (growth > spare) {
        this.hasCut = true;
      } else {
        spare -= growth;
        field.type = type;
      }
    }
    if (!fields.length) return "object";
    return `{${[...fields.map(({ head, type }) => head + type), ...(isWhole ? [] : ["…"])].join("; ")}}`;
  }

  /** @param {Json} field */
  #note(field) {
    if (!this.noteLength) return "";
    const { description, default: fallback } = this.#flat(field, 0);
    const stated = fallback !== undefined ? shortened(`Default ${JSON.stringify(fallback)}`, 40) : "";
    const note = comment(`${shortened(description, this.noteLength)} ${stated}`.trim());
    return note && `${note} `;
  }
}

/**
 * @param {Json} one
 * @param {Json} other
 */
function merged(one, other) {
  const both = { ...one, ...other };
  if (one.properties && other.properties) both.properties = { ...one.properties, ...other.properties };
  if (one.required && other.required) both.required = [...listOf(one.required), ...listOf(other.required)];
  return both;
}

/**
 * @param {Json} value
 * @returns {Json[]}
 */
function listOf(value) {
  return Array.isArray(value) ? value : [];
}

/**
 * The first members of a union that fit.
 * @param {string[]} members
 * @param {number} room
 */
function fitting(members, room) {
  let used = 0;
  return members.filter((member) => {
    used += member.length + 3;
    return used <= room;
  });
}

/** @param {string} key A step of a JSON Pointer, in a URL's fragment. */
function unescaped(key) {
  const step = key.replaceAll("~1", "/").replaceAll("~0", "~");
  try {
    return decodeURIComponent(step);
  } catch {
    return step;
  }
}

/**
 * On one line, and without the addresses of Markdown's links.
 * @param {unknown} text
 * @param {number} length
 */
function shortened(text, length) {
  if (typeof text !== "string") return "";
  const start = text.slice(0, 4 * length).replace(/\[([^[\]]*)\]\([^()]*\)/g, "$1");
  const line = start.replace(/\s+/g, " ").trim();
  const isWhole = line.length <= length && text.length <= 4 * length;
  return (isWhole ? line : `${line.slice(0, length).replace(/ \S*$/, "")}…`).toWellFormed();
}

/** @param {string} text */
function comment(text) {
  return text && `/** ${text.replaceAll("*/", "*\\/")} */`;
}
