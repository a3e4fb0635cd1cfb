// Runs a model's program. It shares this realm, so nothing here is a guard: the host decides what it may call.

import { callTool, dropTimers, finishTimers, format, load, settled } from "sandgate:code";
import { Content, Failure } from "sandgate";

const MOST_LOGGED = 16_000;
const NOTHING = "The program returned nothing and logged nothing.";
const SYNTAX = "The code must be the body of an async function in JavaScript, with no types, `import` or `export`.";
const LATE = "That came from a timer that was still open at the return. If it only guards other work, clear it.";
const STOPPED = "An interval was stopped at the program's end. If it had work left, await that before returning.";
const DROPPED = "Timers that were still open did not fire.";

/** The kinds of failure after which clients send a request again by themselves. */
const RETRIED = ["unavailable", "over-limit", "timeout"];

/**
 * How many calls of each tool have succeeded.
 * @type {Map<string, number>}
 */
const succeeded = new Map();

/** A frame of the program. One with no function is where a parser stopped, which may be that of `JSON.parse`. */
const RUNNING_AT = /\(<input>:(\d+)/;
const PARSING_AT = /<input>:(\d+)/;

/**
 * @param {string} code The body of an async function.
 * @returns {Promise<Content>} What it returned, then what it logged.
 */
export async function runProgram(code) {
  const program = compile(code);
  const logs = new Logs();
  for (const level of ["debug", "log", "info", "warn", "error"]) Object.assign(console, { [level]: logs.add });
  Object.assign(globalThis, { tools: toolbox(logs) });
  const { parse } = JSON;
  JSON.parse = (text, reviver) => (reviver ? parse(text, reviver) : load(String(text)));
  let isLate = false;
  try {
    const value = await program();
    throwFirst(await settled());
    isLate = true;
    // With no value, it may have left its work to an interval.
    throwFirst(await finishTimers({ alsoIntervals: value === undefined }));
    isLate = false;
    if (dropTimers()) logs.add(STOPPED);
    const parts = [...partsOf(value), ...logs.parts()];
    return new Content(parts.length ? parts : [NOTHING]);
  } catch (error) {
    // Its other branches go on, and what they do belongs in the message.
    await settled();
    const sentences = [located(sentenceOf(error), lineOf(error, RUNNING_AT))];
    if (isLate && !(error instanceof Failure)) sentences.push(LATE);
    if (dropTimers()) sentences.push(DROPPED);
    const message = [...sentences, ...whatRan(), ...logs.parts()].join("\n\n");
    const failure = error instanceof Error && error.cause instanceof Failure ? error.cause : error;
    const kind = failure instanceof Failure ? failure.kind : "failed";
    throw new Failure(message.toWellFormed(), succeeded.size && RETRIED.includes(kind) ? "failed" : kind);
  }
}

/** @param {unknown[]} reasons */
function throwFirst(reasons) {
  if (reasons.length) throw reasons[0];
}

function whatRan() {
  const counts = [...succeeded].map(([tool, count]) => (count > 1 ? `${tool} (${count} times)` : tool));
  return counts.length ? [`These calls succeeded, and would run again with the program: ${counts.join(", ")}.`] : [];
}

/**
 * @param {string} code
 * @returns {() => Promise<unknown>}
 */
function compile(code) {
  // biome-ignore lint/security/noGlobalEval: running code is the job. Under another name, it sees only the globals.
  const evaluate = eval;
  try {
    return evaluate(`(async function program() {${code}\n})`);
  } catch (error) {
    const line = lineOf(error, PARSING_AT);
    // What is left open shows only on the line that closes the function.
    const last = code.trimEnd().split("\n").length;
    throw new Failure(`${located(sentenceOf(error), line && Math.min(line, last))}\n${SYNTAX}`, "invalid");
  }
}

class Logs {
  /** @type {string[]} */
  #entries = [];
  #room = MOST_LOGGED;
  #dropped = 0;

  /** @param {unknown[]} values */
  add = (...values) => {
    if (this.#room <= 0) {
      this.#dropped++;
      return;
    }
    const text = format(values);
    this.#entries.push(text.length > this.#room ? `${text.slice(0, this.#room)}…` : text);
    this.#room -= text.length + 1;
  };

  parts() {
    const rest = this.#dropped ? [`… and ${this.#dropped} more, past ${MOST_LOGGED} characters`] : [];
    return this.#entries.length ? [["Logs:", ...this.#entries, ...rest].join("\n").toWellFormed()] : [];
  }
}

/**
 * Any name is a tool, except those that `await`, `JSON.stringify` and `String` look for.
 * @param {Logs} logs
 */
function toolbox(logs) {
  /** @type {ProxyHandler<object>} */
  const handler = {
    get(target, name) {
      if (typeof name === "symbol" || name in target || ["then", "toJSON"].includes(name)) {
        return Reflect.get(target, name);
      }
      return (/** @type {unknown} */ args) => call(name, args ?? {});
    },
    ownKeys(target) {
      logs.add("`tools` lists no names; find them with the search tool.");
      return Reflect.ownKeys(target);
    },
  };
  return new Proxy({}, handler);
}

/**
 * @param {string} tool
 * @param {{}} args
 */
async function call(tool, args) {
  if (typeof args !== "object" || Array.isArray(args)) throw new TypeError(`${tool} takes one object of arguments`);
  // Taken now, while the stack has the line of the call.
  const site = new Error();
  try {
    const { parts, data, text } = await callTool(tool, args);
    succeeded.set(tool, (succeeded.get(tool) ?? 0) + 1);
    if (data !== undefined) return data;
    return parts.some((part) => typeof part === "string") ? text : parts;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const line = lineOf(site, RUNNING_AT);
    throw Object.assign(error, { tool, line, stack: line ? `    at ${tool} (<input>:${line})` : "" });
  }
}

/**
 * @param {unknown} error
 * @param {RegExp} frame
 */
function lineOf(error, frame) {
  return (error instanceof Error && Number(frame.exec(String(error.stack))?.[1])) || undefined;
}

/**
 * @param {string} sentence
 * @param {number | undefined} line
 */
function located(sentence, line) {
  return line ? `Line ${line}: ${sentence}` : sentence;
}

/**
 * @param {unknown} error
 * @returns {string}
 */
function sentenceOf(error) {
  if (error instanceof AggregateError && error.errors.length) return error.errors.map(sentenceOf).join("; ");
  if (error instanceof Failure && "tool" in error) return `${error.tool} failed (${error.kind}): ${error.message}`;
  return error instanceof Error ? `${error.name}: ${error.message}` : `The program threw ${format([error])}`;
}

/** @param {unknown} value */
function partsOf(value) {
  if (value === undefined) return [];
  const data = plain(value, []);
  return [typeof data === "string" ? data.toWellFormed() : { data }];
}

/**
 * Gives a JSON form to what `JSON.stringify` would refuse, or write as `{}`.
 * @param {unknown} value
 * @param {object[]} within
 * @returns {unknown}
 */
function plain(value, within) {
  if (typeof value === "function") return "[Function: call it]";
  if (typeof value !== "object" || value === null || typeof Reflect.get(value, "toJSON") === "function") return value;
  if (within.includes(value)) return "[Circular]";
  if (value instanceof Promise) return "[Promise: await it]";
  if (value instanceof Error) return sentenceOf(value);
  if (value instanceof RegExp) return String(value);
  const path = [...within, value];
  const isRecord = value instanceof Map && [...value.keys()].every((key) => typeof key === "string");
  if (!isRecord && Symbol.iterator in value) {
    return Array.from(/** @type {Iterable<unknown>} */ (value), (item) => plain(item, path));
  }
  const fields = isRecord ? [...value] : Object.entries(value);
  return Object.fromEntries(fields.map(([key, item]) => [key, plain(item, path)]));
}
