// Shows a value as Node does, but on one line.

import { Pairs } from "./pairs";
import { URL } from "./url";

const DEEPEST = 6;
const MOST_ITEMS = 100;

/** @param within The objects that are being shown. */
export function inspect(value: unknown, within: object[] = []): string {
  if (typeof value === "string") return quoted(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return ofFunction(value.name, Function.prototype.toString.call(value));
  if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
  if (within.includes(value)) return "[Circular]";
  try {
    return ofObject(value, [...within, value]);
  } catch {
    // Such as a revoked proxy, or the prototype of a built-in.
    return "[Object]";
  }
}

function ofFunction(name: string, source: string): string {
  if (/^class\b/.test(source)) return `[class ${name || "(anonymous)"}]`;
  return name ? `[Function: ${name}]` : "[Function (anonymous)]";
}

function ofObject(value: object, within: object[]): string {
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (value instanceof RegExp) return String(value);
  if (value instanceof URL) return `URL { href: ${quoted(value.href)} }`;
  if (value instanceof ArrayBuffer) return `ArrayBuffer { byteLength: ${value.byteLength} }`;
  const name: string = Object.getPrototypeOf(value)?.constructor?.name ?? "[Object: null prototype]";
  if (within.length > DEEPEST) return `[${name}]`;

  const show = (each: unknown) => inspect(each, within);
  const showPair = ([key, each]: [unknown, unknown]) => `${show(key)} => ${show(each)}`;
  if (Array.isArray(value)) return enclosed("[", some(value, show), "]");
  if (value instanceof Set) return enclosed(`${name}(${value.size}) {`, some([...value], show), "}");
  if (value instanceof Map) return enclosed(`${name}(${value.size}) {`, some([...value], showPair), "}");
  if (value instanceof Pairs) return enclosed(`${name} {`, some([...value], showPair), "}");
  if (ArrayBuffer.isView(value) && "length" in value) {
    return enclosed(`${name}(${value.length}) [`, some(value as Uint8Array, show), "]");
  }

  const keys = Object.keys(value);
  const field = (key: string) => `${/^[a-z_]\w*$/i.test(key) ? key : quoted(key)}: ${ofProperty(value, key, show)}`;
  if (!(value instanceof Error)) return enclosed(name === "Object" ? "{" : `${name} {`, keys.map(field), "}");
  const fields = keys.filter((key) => !["name", "message", "stack", "cause"].includes(key)).map(field);
  if ("cause" in value) fields.push(`[cause]: ${show(value.cause)}`);
  const title = Error.prototype.toString.call(value);
  const head = within.length > 1 ? `[${title}]` : title;
  const stack = within.length > 1 ? "" : `\n${value.stack ?? ""}`.trimEnd();
  return (fields.length ? enclosed(`${head} {`, fields, "}") : head) + stack;
}

/** Calls no getter. */
function ofProperty(owner: object, key: string, show: (value: unknown) => string): string {
  const { get, set, value } = Object.getOwnPropertyDescriptor(owner, key) ?? {};
  return get || set ? `[${[get && "Getter", set && "Setter"].filter(Boolean).join("/")}]` : show(value);
}

function some<T>(items: ArrayLike<T>, show: (item: T) => string): string[] {
  const shown = Array.from({ length: Math.min(items.length, MOST_ITEMS) }, (_, index) => show(items[index]));
  const more = items.length - shown.length;
  return more ? [...shown, `... ${more} more item${more > 1 ? "s" : ""}`] : shown;
}

function enclosed(open: string, items: string[], close: string): string {
  return items.length ? `${open} ${items.join(", ")} ${close}` : open + close;
}

function quoted(text: string): string {
  const json = JSON.stringify(text);
  return text.includes("'") ? json : `'${json.slice(1, -1).replaceAll('\\"', '"')}'`;
}
