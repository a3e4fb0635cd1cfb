// Reads and shows JSON faithfully: an approver must see exactly what a call will send.

import { h } from "./dom.js";

const TOKEN = /("(?:[^"\\]|\\.)*")(:)?|-?\d[\d.eE+-]*|true|false|null/g;
const LAYOUT = /"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/gs;
const INVISIBLE = /[\p{Cf}\p{Zl}\p{Zp}\u007f-\u009f]/gu;
/** Longer text is shown without colours, which would take an element for each value. */
const MAX_COLOURED = 50_000;
const MAX_INDENT = 20;

/** A double holds every number of up to 15 digits whose exponent has up to two. */
const LONG_NUMBER = /[\d.]{16}|\d[eE][+-]?\d{3}/;

const { rawJSON } = /** @type {{rawJSON?: (text: string) => object}} */ (JSON);

/** @param {string} number */
const digitsOf = (number) => number.match(/^[-0.]*([\d.]*[1-9])?/)?.[1]?.replace(".", "");

/** Whether it is a number that JavaScript would write back as another. @param {string} token */
function wouldRound(token) {
  const written = String(Number(token));
  if (/^-?\d{16,}$/.test(token)) return written !== token;
  return /^-?\d/.test(token) && digitsOf(written) !== digitsOf(token);
}

/**
 * Like `JSON.parse`, but every number keeps its digits: as raw JSON, or as a string in a browser that has none.
 * @param {string} text
 */
export function parseJson(text) {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  if (!rawJSON) return JSON.parse(text.replace(TOKEN, (token) => (wouldRound(token) ? `"${token}"` : token)));
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const keep = (_key, value, context) =>
    typeof value === "number" && context && wouldRound(context.source) ? rawJSON(context.source) : value;
  return JSON.parse(text, keep);
}

/** Reads what the user typed, unless it could not be sent exactly. @param {string} name @param {string} text */
export function parseTyped(name, text) {
  const long = !rawJSON && text.match(TOKEN)?.find(wouldRound);
  if (long) throw new Error(`${name} has the number ${long}, which this browser is too old to send exactly.`);
  try {
    return parseJson(text);
  } catch (error) {
    throw new Error(`${name} must be JSON: ${/** @type {Error} */ (error).message}`);
  }
}

/** @param {string} character */
function escaped(character) {
  const units = character.split("");
  return units.map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
}

/** Coloured, with characters that hide or reorder text written as escapes. @param {string} json */
function colouredView(json) {
  const text = json.replace(INVISIBLE, escaped);
  const view = h("pre", "code");
  let end = 0;
  for (const { 0: token, 1: string, 2: colon, index } of text.length > MAX_COLOURED ? [] : text.matchAll(TOKEN)) {
    view.append(text.slice(end, index), h("span", colon ? "json-key" : string ? "json-string" : "json-literal", token));
    end = index + token.length;
  }
  view.append(text.slice(end));
  return view;
}

/** @param {unknown} value */
export const jsonView = (value) => colouredView(JSON.stringify(value ?? null, null, 2));

/** Changes only the space between tokens. Parsing would rewrite numbers, reorder keys and drop repeated ones. @param {string} json */
function indented(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  return json.replace(LAYOUT, (token) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth--;
      return newLine() + token;
    }
    return token === "," ? `,${newLine()}` : token === ":" ? ": " : token.trim();
  });
}

/** @param {string} text */
function isObjectOrList(text) {
  try {
    return /^[[{]/.test(text) && Boolean(JSON.parse(text));
  } catch {
    // It only began like JSON, or was cut short.
    return false;
  }
}

/** The text as it was written, indented and coloured if it is a JSON object or list. @param {string} text */
export function textOrJsonView(text) {
  if (!isObjectOrList(text)) return h("pre", "code", text);
  return colouredView(text.length > MAX_COLOURED ? text : indented(text));
}
