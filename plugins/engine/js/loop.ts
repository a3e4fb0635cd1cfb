// The event loop. What happens next depends only on the script and on what the host has answered, never on which
// answer came first, so a replay takes the same course.
//
// The calls and requests that are started before the script runs out of work go to the host together, and settle in the
// order that they were made. A timer fires between two such batches, and never during one.

import { sendAll } from "sandgate:engine/script";
import type * as http from "sandgate:plugin/http@0.1.0";
import { load } from "../../../sdk/javascript/src/json";
import { sleep } from "../../../sdk/javascript/src/task";
import { call, callAll } from "../../../sdk/javascript/src/tools";
import { type Content, Failure, type JsonObject, type ToolCall } from "../../../sdk/javascript/src/values";
import { liftFailure } from "../../../sdk/javascript/src/wire";

type Request = Parameters<typeof http.send>[0];
type Response = ReturnType<typeof http.send>;

/** Things to ask of the host, which it is asked together. */
class Batch<Question, Answer> {
  open: { question: Question; resolve(answer: Answer): void; reject(failure: Failure): void }[] = [];

  constructor(readonly askAll: (questions: Question[]) => (Answer | Failure)[]) {}

  add(question: Question): Promise<Answer> {
    return new Promise((resolve, reject) => this.open.push({ question, resolve, reject }));
  }

  /** Returns whether there was anything to ask. */
  flush(): boolean {
    const asked = this.open.splice(0);
    if (!asked.length) return false;
    this.askAll(asked.map(({ question }) => question)).forEach((answer, index) => {
      if (answer instanceof Failure) asked[index].reject(answer);
      else asked[index].resolve(answer);
    });
    return true;
  }
}

const calls = new Batch<ToolCall, Content>((all) => (all.length > 1 ? callAll(all) : all.map(callOne)));
const requests = new Batch<Request, Response>((all) =>
  sendAll(all).map((sent) => (sent.tag === "ok" ? sent.val : liftFailure(sent.val))),
);

/** A lone call is one step of the timeline, and no group. */
function callOne({ name, arguments: args }: ToolCall): Content | Failure {
  try {
    return call(name, args);
  } catch (error) {
    if (error instanceof Failure) return error;
    throw error;
  }
}

export async function callTool(name: string, args: JsonObject): Promise<Content> {
  // A copy, since the script may change the object before the batch goes out.
  return calls.add({ name, arguments: load(JSON.stringify(args, refuseRounded)) });
}

/** Such a number was most likely an id, and is now another's. From 1e21 on, it is written as the float that it is. */
function refuseRounded(key: string, value: unknown): unknown {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER || Math.abs(value) >= 1e21) return value;
  throw new RangeError(`\`${key}\` has more digits than a number holds; write it as a bigint, with n after the digits`);
}

export function send(request: Request): Promise<Response> {
  return requests.add(request);
}

interface Timer {
  /** In the time that the script has spent waiting. */
  due: number;
  period?: number;
  /** It only bounds other work, so nothing waits for it. */
  isDeadline?: boolean;
  run(): void;
}

const timers = new Map<number, Timer>();
let lastTimer = 0;
let waited = 0;

type Callback = (...args: unknown[]) => void;

function addTimer(callback: Callback, delay: unknown, args: unknown[], { repeats = false, isDeadline = false }) {
  if (typeof callback !== "function") throw new TypeError("a timer's callback must be a function");
  const millis = Math.min(Math.max(Math.ceil(Number(delay)) || 0, 0), 2 ** 31);
  const period = repeats ? Math.max(millis, 1) : undefined;
  timers.set(++lastTimer, { due: waited + millis, period, isDeadline, run: () => callback(...args) });
  return lastTimer;
}

export function setTimeout(callback: Callback, delay?: number, ...args: unknown[]): number {
  return addTimer(callback, delay, args, {});
}

export function setInterval(callback: Callback, delay?: number, ...args: unknown[]): number {
  return addTimer(callback, delay, args, { repeats: true });
}

export function setDeadline(callback: Callback, delay: number): void {
  addTimer(callback, delay, [], { isDeadline: true });
}

export function clearTimeout(id?: number): void {
  timers.delete(Number(id));
}

export const clearInterval = clearTimeout;

/** How many have yet to fire. When the call ends, they never will. */
export function openTimers(): number {
  return timers.size && [...timers.values()].filter((timer) => !timer.isDeadline).length;
}

/** Fires the next timer, if it is due before this time. */
function fireTimer(before: number): boolean {
  let next: [number, Timer] | undefined;
  for (const entry of timers) if (entry[1].due < (next?.[1].due ?? before)) next = entry;
  if (!next) return false;
  const [id, timer] = next;
  if (timer.due > waited) sleep(timer.due - waited);
  waited = Math.max(waited, timer.due);
  if (timer.period) timer.due = waited + timer.period;
  else timers.delete(id);
  timer.run();
  return true;
}

/** The time that the host takes counts for the timers. The clock is the journal's. */
function askHost(): boolean {
  const began = timers.size && Date.now();
  const hasAsked = calls.flush() || requests.flush();
  if (began && hasAsked) waited += Math.max(Date.now() - began, 0);
  return hasAsked;
}

const unhandled = new Map<Promise<unknown>, unknown>();
const awaitingQuiet: { resolve(reasons: unknown[]): void; alsoTimers: boolean }[] = [];

export function trackRejection(promise: Promise<unknown>, reason: unknown, isHandled: boolean): void {
  if (isHandled) unhandled.delete(promise);
  else unhandled.set(promise, reason);
}

/** Resolves once no call or request is open, to the reasons of the rejections that nothing has handled. */
export function settled({ alsoTimers = false } = {}): Promise<unknown[]> {
  return new Promise((resolve) => awaitingQuiet.push({ resolve, alsoTimers }));
}

function announceQuiet(): boolean {
  if (!awaitingQuiet.length || (awaitingQuiet[0].alsoTimers && openTimers() && !unhandled.size)) return false;
  awaitingQuiet.shift()?.resolve([...unhandled.values()]);
  unhandled.clear();
  return true;
}

/** Runs when no job is left, and makes the next thing happen. Returns false if nothing can. */
export function turn(): boolean {
  return fireTimer(waited) || askHost() || announceQuiet() || fireTimer(Number.POSITIVE_INFINITY);
}
