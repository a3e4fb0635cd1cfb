// The call in progress and whoever made it. Needs no grant.

import * as wit from "sandgate:plugin/task@0.1.0";
import { dump, loadObject } from "./json";
import type { Content, Json, JsonObject } from "./values";
import { host, liftContent, lowerContent, millis } from "./wire";

export interface Caller {
  /** The authenticated name, or `anonymous`. */
  id: string;
  /** What to key per-caller data by. It differs between anonymous callers. */
  scope: string;
  roles: string[];
  /** The agent id that the peer claims. Not authenticated. */
  agentId?: string;
  extra: JsonObject;
}

/** The A2A message that started the call. */
export interface Origin {
  taskId: string;
  contextId: string;
  messageId: string;
  content: Content;
  extra: JsonObject;
}

/** Who made the outermost call. */
export function caller(): Caller {
  const who = wit.currentCaller();
  return { ...who, extra: loadObject(who.extra) };
}

/** `undefined` when the call is not part of a task. */
export function origin(): Origin | undefined {
  const first = wit.currentOrigin();
  return first && { ...first, content: liftContent(first.content), extra: loadObject(first.extra) };
}

/** Tells the caller how it is going. */
export function progress(text: string): void {
  wit.progress(text);
}

/** Streams a piece of the result. The whole result is these pieces, then what the tool returns. */
export function emit(content: unknown): void {
  for (const part of lowerContent(content).parts) host(() => wit.emit(part));
}

/** Asks the caller and returns the answer's text, however much later. A refusal is a `denied` failure. */
export function ask(question: unknown, options?: { timeoutMillis?: number }): string;
/** Asks the caller and returns a value that the host has checked against `schema`. */
export function ask(question: unknown, options: { schema: JsonObject; timeoutMillis?: number }): Json;
export function ask(question: unknown, options: { schema?: JsonObject; timeoutMillis?: number } = {}): Json {
  const schema = options.schema && dump(options.schema);
  const timeoutMillis = options.timeoutMillis === undefined ? undefined : millis(options.timeoutMillis);
  const answer = liftContent(host(() => wit.ask({ parts: lowerContent(question).parts, schema, timeoutMillis })));
  return schema ? answer.data : answer.text;
}

/** Waits for some milliseconds, without using the plugin's CPU time. */
export function sleep(duration: number): void {
  host(() => wit.sleep(millis(duration)));
}
