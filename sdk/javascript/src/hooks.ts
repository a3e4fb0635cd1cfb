// What a policy and a translator export. Any hook may be `async`.

import type { Content, Failure, JsonObject, Reply, Tool, ToolCall } from "./values";

/** A tool as it is shown, and its id, `source__tool`, which never changes. */
export interface Entry {
  id: string;
  tool: Tool;
}

/**
 * `undefined` lets the call go on as it is. `confirm` holds it until an approver agrees to that summary, `note` goes
 * into its audit line, and `answer` is content to give without calling the tool.
 */
export type Verdict =
  | undefined
  | { arguments?: JsonObject; protocol?: string; confirm?: string; note?: string }
  | { answer: unknown }
  | { deny: string };

/** A policy exports any of these functions. */
export interface Policy {
  /** A tool left out can be neither seen nor called. */
  mapTools?(entries: Entry[]): Entry[] | Promise<Entry[]>;
  /** If it throws, the call is denied. */
  beforeCall?(entry: Entry, call: ToolCall): Verdict | Promise<Verdict>;
  /** Returns `undefined` to keep the outcome, or the content or `Failure` that replaces it. */
  afterCall?(entry: Entry, call: ToolCall, outcome: Content | Failure): unknown;
}

/** An upstream's name, and its card in the A2A 1.0 form. */
export interface Agent {
  name: string;
  card: JsonObject;
}

/** A translator makes an A2A agent callable as tools, and exports these functions. */
export interface Translator {
  toolsFor(agent: Agent): Tool[] | Promise<Tool[]>;
  /** Returns the content of the message to send. */
  messageFor(agent: Agent, tool: Tool, call: ToolCall): unknown;
  /** Returns the call's result. Without it, the result is the reply's content. */
  resultFor?(call: ToolCall, reply: Reply): unknown;
}
