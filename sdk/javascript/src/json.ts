// JSON as it crosses the component's boundary: as text, in which no number is rounded.

import { Failure, type Json, type JsonObject } from "./values";

/**
 * A double holds every number of up to 15 digits whose exponent has up to two. The digits are spelt out because
 * StarlingMonkey scans for `{15}` over ten times more slowly.
 */
const LONG_NUMBER = new RegExp(`\\d(?:${"[\\d.]".repeat(15)}|[eE][+-]?\\d{3})`);
const INTEGER = /^-?\d+$/;

const { parse, rawJSON } = JSON as JSON & { rawJSON(text: string): unknown };

// On the prototype, so that a plugin's own `JSON.stringify` takes whatever the SDK has given it.
Object.defineProperty(BigInt.prototype, "toJSON", {
  value(this: bigint) {
    return rawJSON(String(this));
  },
  writable: true,
  configurable: true,
});

/** Half a surrogate pair, as slicing a text may leave, becomes U+FFFD: the host's text is UTF-8. */
export function dump(value: unknown): string {
  let text = JSON.stringify(value) ?? "null";
  // A replacer is slow, so it runs only where a collection may have been written as empty.
  if (text.includes("{}")) text = JSON.stringify(value, (_, inner) => spelledOut(inner));
  if (!text.includes("\\ud")) return text;
  return text.replace(/\\(?:\\|ud[89a-f]..)/g, (escaped) => (escaped.length > 2 ? "\ufffd" : escaped));
}

/** `JSON.stringify` writes these as `{}`. Each becomes an array, but a `Map` with text for keys an object. */
export function spelledOut(value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value) || !(Symbol.iterator in value)) return value;
  if (!(value instanceof Map || value instanceof Set) && Object.keys(value).length > 0) return value;
  const items = [...(value as Iterable<unknown>)];
  const isRecord = value instanceof Map && [...value.keys()].every((key) => typeof key === "string");
  return isRecord ? Object.fromEntries(value) : items;
}

/** An integer that a `number` would round becomes a `bigint`, and any other such number a `longDecimal`. */
export function load(text: string): Json {
  return LONG_NUMBER.test(text) ? parse(text, exactly) : parse(text);
}

export function loadObject(text: string | undefined): JsonObject {
  return (text && load(text)) || {};
}

/** A tool's types promise it a `number`, so an argument that would need more is refused. */
export function loadArguments(text: string): JsonObject {
  if (!LONG_NUMBER.test(text)) return (text && parse(text)) || {};
  const args = parse(text, exactly);
  const name = Object.keys(args).find((key) => hasLongNumber(args[key]));
  if (name === undefined) return args;
  throw new Failure(`The argument \`${name}\` has a number that JavaScript cannot hold exactly.`, "invalid");
}

function hasLongNumber(value: Json): boolean {
  if (typeof value?.toJSON === "function") return true;
  return typeof value === "object" && value !== null && Object.values(value).some(hasLongNumber);
}

function exactly(_key: string, value: unknown, context?: { source: string }): unknown {
  if (typeof value !== "number") return value;
  if (!context) throw new TypeError("this JavaScript engine cannot read long numbers exactly; update jco");
  const { source } = context;
  if (source === String(value)) return value;
  if (INTEGER.test(source)) return Number.isSafeInteger(value) ? value : BigInt(source);
  return spells(source, value) ? value : longDecimal(source);
}

/** Whether the decimal is that double, in the fewest digits or in more, as 0.10000000000000001 is 0.1. */
function spells(source: string, value: number): boolean {
  const digits = digitsOf(source);
  if (digits === digitsOf(String(value))) return true;
  // Beyond 2^53, the further digits are those of an integer, and would be lost when it is written.
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER || digits.length > 100) return false;
  return digits === digitsOf(value.toPrecision(digits.length));
}

/** The significant ones. */
function digitsOf(number: string): string {
  return number.match(/^[-0.]*([\d.]*[1-9])?/)?.[1]?.replace(".", "") ?? "";
}

/** Computes as the nearest `number`, and is written as it came. Its methods are its own, so a copy keeps them. */
function longDecimal(source: string) {
  return { valueOf: () => Number(source), toString: () => source, toJSON: () => rawJSON(source) };
}
