// The event loop. What happens next depends only on the script and on what the host has answered, never on which
// answer came first, so a replay takes the same course.
//
// The calls and requests that are started before the script runs out of work go to the host together, and settle in the
// order that they were made. A timer fires between two such batches, and never during one.
//
// Timeouts that are open when a function returns still fire. Many only guard work that is over, so their time is skipped,
// and is slept only if the script goes on to use the host.

import { sendAll } from "sandgate:engine/script";
import type * as http from "sandgate:plugin/http@0.1.0";
import { load, spelledOut } from "../../../sdk/javascript/src/json";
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
    const refusal = catchUp();
    const answers = refusal ? asked.map(() => refusal) : this.askAll(asked.map(({ question }) => question));
    answers.forEach((answer, index) => {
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
  const copy = JSON.stringify(args, (key, value) => spelledOut(refuseRounded(key, value)));
  return calls.add({ name, arguments: load(copy) });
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
  /** How many timers have led to it since the function returned. */
  depth: number;
  run(): void;
}

const timers = new Map<number, Timer>();
let lastTimer = 0;
let waited = 0;

/** A longer chain of timers after the return is taken to have no end. */
const MAX_DEPTH = 1000;

/** From when a function has returned with timers open. `skipped` is the time that has passed only for the script. */
let ending: { depth: number; skipped: number; refusal?: Failure } | undefined;

type Callback = (...args: unknown[]) => void;

function addTimer(callback: Callback, delay: unknown, args: unknown[], { repeats = false, isDeadline = false }) {
  if (typeof callback !== "function") throw new TypeError("a timer's callback must be a function");
  const millis = Math.min(Math.max(Math.ceil(Number(delay)) || 0, 0), 2 ** 31);
  const period = repeats ? Math.max(millis, 1) : undefined;
  const depth = ending ? ending.depth + 1 : 0;
  timers.set(++lastTimer, { due: waited + millis, period, isDeadline, depth, run: () => callback(...args) });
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

/** Returns whether one of them was more than a deadline. */
export function dropTimers(): boolean {
  const hadWork = [...timers.values()].some((timer) => !timer.isDeadline);
  timers.clear();
  return hadWork;
}

/** Fires the next timer, if it is due before this time. */
function fireTimer(before: number): boolean {
  let next: [number, Timer] | undefined;
  for (const entry of timers) if (entry[1].due < (next?.[1].due ?? before)) next = entry;
  if (!next) return false;
  const [id, timer] = next;
  const rest = Math.max(timer.due - waited, 0);
  if (ending) {
    ending.skipped += rest;
    ending.depth = timer.depth++;
  } else if (rest) {
    sleep(rest);
  }
  waited += rest;
  if (timer.period) timer.due = timer.depth > MAX_DEPTH ? Number.POSITIVE_INFINITY : waited + timer.period;
  else timers.delete(id);
  timer.run();
  return true;
}

/** Sleeps for the time that was skipped. If the host refuses, nothing more may be asked of it, and this says why. */
export function catchUp(): Failure | undefined {
  if (!ending?.skipped || ending.refusal) return ending?.refusal;
  try {
    sleep(ending.skipped);
    ending.skipped = 0;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const cause = `A timer with work behind it was open at the return, and the call cannot wait for it: ${error.message}`;
    ending.refusal = new Failure(`${cause}. Do that work before returning, or clear the timer.`);
  }
  return ending.refusal;
}

/** Makes `Date`, and so `performance`, count the time that was skipped. */
function advanceClock(state: { skipped: number }): void {
  const { now } = Date;
  Date.now = () => now() + state.skipped;
  globalThis.Date = new Proxy(Date, {
    construct: (target, args, newTarget) => Reflect.construct(target, args.length ? args : [Date.now()], newTarget),
  });
}

/** The time that the host takes counts for the timers. The clock is the journal's. */
function askHost(): boolean {
  const began = timers.size && Date.now();
  const hasAsked = calls.flush() || requests.flush();
  if (began && hasAsked) waited += Math.max(Date.now() - began, 0);
  return hasAsked;
}

const unhandled = new Map<Promise<unknown>, unknown>();
const awaitingQuiet: ((reasons: unknown[]) => void)[] = [];

export function trackRejection(promise: Promise<unknown>, reason: unknown, isHandled: boolean): void {
  if (isHandled) unhandled.delete(promise);
  else unhandled.set(promise, reason);
}

/** Resolves once no call or request is open, to the reasons of the rejections that nothing has handled. */
export function settled(): Promise<unknown[]> {
  return new Promise((resolve) => awaitingQuiet.push(resolve));
}

/**
 * Fires the timeouts that a function has left open, and those that they set, until a rejection is unhandled. Resolves
 * as `settled` does, and rejects with what a timer throws. Intervals fire meanwhile.
 */
export async function finishTimers({ alsoIntervals = false } = {}): Promise<unknown[]> {
  const isAwaited = ({ isDeadline, period, due }: Timer) =>
    !isDeadline && (!period || (alsoIntervals && Number.isFinite(due)));
  while (timers.size && [...timers.values()].some(isAwaited)) {
    if (!ending) {
      ending = { depth: 0, skipped: 0 };
      advanceClock(ending);
    }
    fireTimer(Number.POSITIVE_INFINITY);
    const reasons = await settled();
    // The script may have caught it, but its work is lost all the same.
    if (ending.refusal) throw ending.refusal;
    if (reasons.length) return reasons;
    if (ending.depth > MAX_DEPTH) {
      throw new Failure("Timers kept setting timers after the return. Await that work, or end it with `clearTimeout`.");
    }
  }
  return [];
}

function announceQuiet(): boolean {
  if (!awaitingQuiet.length) return false;
  awaitingQuiet.shift()?.([...unhandled.values()]);
  unhandled.clear();
  return true;
}

/** Runs when no job is left, and makes the next thing happen. Returns false if nothing can. */
export function turn(): boolean {
  return fireTimer(waited) || askHost() || announceQuiet() || fireTimer(Number.POSITIVE_INFINITY);
}
