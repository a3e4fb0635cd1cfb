// `structuredClone`, without `transfer`.

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
const REFUSED = [Function, Promise, WeakMap, WeakRef, WeakSet];

export function structuredClone<T>(value: T): T {
  return copy(value, new Map()) as T;
}

function copy(value: unknown, copies: Map<unknown, unknown>): unknown {
  if (typeof value === "symbol" || REFUSED.some((kind) => value instanceof kind)) {
    throw new DOMException(`${String(value)} could not be cloned.`, "DataCloneError");
  }
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  const inner = (each: unknown) => copy(each, copies);
  const whole = leaf(value, inner);
  const made = whole ?? shell(value);
  copies.set(value, made);
  if (whole) return whole;

  const define = (key: string, enumerable: boolean) => {
    const field = { value: inner(Reflect.get(value, key)), enumerable, writable: true, configurable: true };
    Object.defineProperty(made, key, field);
  };
  if (value instanceof Map) for (const [key, each] of value) (made as typeof value).set(inner(key), inner(each));
  else if (value instanceof Set) for (const each of value) (made as typeof value).add(inner(each));
  else if (value instanceof Error) for (const key of ["message", "stack", "cause"]) key in value && define(key, false);
  else for (const key of Object.keys(value)) define(key, true);
  return made;
}

/** The copy of an object that cannot contain itself. */
function leaf(value: object, inner: (each: unknown) => unknown): object | undefined {
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if ([Boolean, Number, String, BigInt].some((kind) => value instanceof kind)) return Object(value.valueOf());
  if (!ArrayBuffer.isView(value)) return undefined;
  const View = Reflect.get(globalThis, Reflect.get(value, Symbol.toStringTag));
  return new View(inner(value.buffer), value.byteOffset, "length" in value ? value.length : value.byteLength);
}

/** An empty object of the same kind. */
function shell(value: object): object {
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  return value instanceof Error ? new (ERRORS.find(({ name }) => name === value.name) ?? Error)() : {};
}
