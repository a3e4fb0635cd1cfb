// The conversation that a call is part of. Needs no grant, and is for a policy's `beforeCall` and `afterCall` alone.

import * as wit from "sandgate:plugin/conversation@0.1.0";
import { loadObject } from "./json";
import type { JsonObject } from "./values";
import { host } from "./wire";

export interface EarlierCall {
  /** The tool's id. */
  tool: string;
  /** As they were sent. `undefined` if they have over 2 KiB, or are no longer kept. */
  arguments?: JsonObject;
  extra: JsonObject;
}

/** What first brought a label. */
export interface Source {
  /** For people, such as `mail__read {"id":7}` or `an attachment`. */
  description: string;
  /** `undefined` if no call did. */
  call?: EarlierCall;
  extra: JsonObject;
}

export interface State {
  id: string;
  /** It has read text that a stranger may have written. */
  untrusted?: Source;
  /** It has read data that should not leave. */
  private?: Source;
  extra: JsonObject;
}

/** What a call to a tool can do, by the operator's word or else by the tool's own. */
export interface Reach {
  /** False for a tool that only reads, for the agent's `remember`, and for a program that can only call tools. */
  hasEffect: boolean;
  /** It sends its arguments out, even if it only reads. */
  outward: boolean;
  /** The arguments that say where its effect goes. A dot leads into an object. */
  destinations: string[];
  extra: JsonObject;
}

/** The conversation's id and labels. */
export function current(): State {
  const state = host(() => wit.current());
  return {
    id: state.id,
    untrusted: state.untrusted && liftSource(state.untrusted),
    private: state.private && liftSource(state.private),
    extra: loadObject(state.extra),
  };
}

/** The text of the caller's last 50 messages, oldest first. No attachment, summary or model's text is among them. */
export function words(): string[] {
  return host(() => wit.words());
}

/** The calls that have begun, oldest first: the last 100, and before those the last one of each other tool. */
export function calls(): EarlierCall[] {
  return host(() => wit.calls()).map(liftCall);
}

/**
 * For each text, the latest call whose untrusted result has it, in upper or lower case. It looks at the first 64 KiB of
 * the last 50 such results, so `undefined` is no proof. At most 256 texts at a time.
 */
export function findUntrusted(texts: string[]): (EarlierCall | undefined)[] {
  return host(() => wit.findUntrusted(texts)).map((call) => call && liftCall(call));
}

/** That of the call which is being judged. */
export function reach(): Reach {
  const found = host(() => wit.currentReach());
  return { ...found, extra: loadObject(found.extra) };
}

function liftCall({ tool, arguments: args, extra }: wit.EarlierCall): EarlierCall {
  return { tool, arguments: args === undefined ? undefined : loadObject(args), extra: loadObject(extra) };
}

function liftSource({ description, call, extra }: wit.Source): Source {
  return { description, call: call && liftCall(call), extra: loadObject(extra) };
}
