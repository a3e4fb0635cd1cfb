// `console`, which writes to the gateway's log.

import { log } from "../../../../sdk/javascript/src/runtime";
import { inspect } from "./inspect";
import { performance } from "./performance";

type Level = NonNullable<Parameters<typeof log>[1]>;

const plain = (value: unknown) => (typeof value === "string" ? value : inspect(value));
const numeric = (read: (text: string) => number) => (value: unknown) =>
  inspect(typeof value === "bigint" ? value : read(plain(value)));

const PLACEHOLDERS: Record<string, (value: unknown) => string> = {
  "%s": plain,
  "%d": numeric(Number),
  "%i": numeric(Number.parseInt),
  "%f": numeric(Number.parseFloat),
  "%o": inspect,
  "%O": inspect,
  "%c": () => "",
  "%j": (value) => {
    try {
      return JSON.stringify(value);
    } catch {
      return "[Circular]";
    }
  },
};

/** What `console.log(...values)` writes. */
export function format(values: unknown[]): string {
  const [first, ...rest] = values;
  if (typeof first !== "string" || !rest.length) return values.map(plain).join(" ");
  const filled = first.replace(/%[sdifoOcj%]/g, (mark) => {
    if (mark === "%%") return "%";
    return rest.length ? PLACEHOLDERS[mark](rest.shift()) : mark;
  });
  return [filled, ...rest.map(plain)].join(" ");
}

const counts = new Map<string, number>();
const starts = new Map<string, number>();

function writer(level: Level) {
  return (...values: unknown[]) => log(format(values).toWellFormed(), level);
}

/** All else goes through the first five, so that replacing those collects everything. */
export const console = {
  debug: writer("debug"),
  log: writer("info"),
  info: writer("info"),
  warn: writer("warn"),
  error: writer("error"),

  assert(holds?: unknown, ...values: unknown[]): void {
    if (!holds) console.warn(values.length ? `Assertion failed: ${format(values)}` : "Assertion failed");
  },
  dir: (value: unknown): void => console.log(inspect(value)),
  table: (rows: unknown): void => console.log(rows),
  trace: (...values: unknown[]): void => console.error(`Trace: ${format(values)}\n${new Error().stack}`.trimEnd()),

  group(...values: unknown[]): void {
    if (values.length) console.log(...values);
  },
  groupCollapsed: (...values: unknown[]): void => console.group(...values),
  groupEnd(): void {},
  clear(): void {},

  count(label = "default"): void {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    console.log(`${label}: ${counts.get(label)}`);
  },
  countReset(label = "default"): void {
    counts.delete(label);
  },

  time(label = "default"): void {
    starts.set(label, performance.now());
  },
  timeLog(label = "default", ...values: unknown[]): void {
    const start = starts.get(label);
    if (start === undefined) console.warn(`No timer is named ${label}`);
    else console.log("%s: %dms", label, performance.now() - start, ...values);
  },
  timeEnd(label = "default"): void {
    console.timeLog(label);
    starts.delete(label);
  },
};
