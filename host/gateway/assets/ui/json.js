// Reads and shows JSON faithfully: an approver must see exactly what a call will send.

import { h } from "./dom.js";

const TOKEN = /("(?:[^"\\]|\\.)*")(:)?|-?\d[\d.eE+-]*|true|false|null/g;
const INVISIBLE = /[\p{Cf}\p{Zl}\p{Zp}\u007f-\u009f]/gu;
/** Longer text is shown without colours, which would take an element for each value. */
const MAX_COLOURED = 50_000;

/** Like `JSON.parse`, but integers beyond 2^53 keep their digits where the browser can. @param {string} text */
export function parseJson(text) {
  const { rawJSON } = /** @type {{rawJSON?: (text: string) => object}} */ (JSON);
  if (!rawJSON || !/\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const keep = (_key, value, context) =>
    context && Number.isInteger(value) && !Number.isSafeInteger(value) ? rawJSON(context.source) : value;
  return JSON.parse(text, keep);
}

/** @param {string} character */
function escaped(character) {
  const units = character.split("");
  return units.map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
}

/** Indented and coloured, with characters that hide or reorder text written as escapes. @param {unknown} value */
export function jsonView(value) {
  const text = JSON.stringify(value ?? null, null, 2).replace(INVISIBLE, escaped);
  const view = h("pre", "code");
  let end = 0;
  for (const { 0: token, 1: string, 2: colon, index } of text.length > MAX_COLOURED ? [] : text.matchAll(TOKEN)) {
    view.append(text.slice(end, index), h("span", colon ? "json-key" : string ? "json-string" : "json-literal", token));
    end = index + token.length;
  }
  view.append(text.slice(end));
  return view;
}

/** As JSON if the text is an object or a list, else as it is. @param {string} text */
export function textOrJsonView(text) {
  try {
    if (/^[[{]/.test(text)) return jsonView(parseJson(text));
  } catch {
    // It only began like JSON, or was cut short.
  }
  return h("pre", "code", text);
}
