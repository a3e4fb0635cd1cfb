// The A2A agents that the plugin was granted with `allow.upstreams`, in whichever version they speak.

import * as wit from "sandgate:plugin/a2a@0.1.0";
import { loadObject } from "./json";
import type { JsonObject, Reply } from "./values";
import { host, liftReply, lowerContent } from "./wire";

export interface Options {
  /** The task whose question this answers. */
  taskId?: string;
  /** By default, the conversation that belongs to the current call. */
  contextId?: string;
}

/** The agent's card, in its A2A 1.0 form. */
export function card(upstream: string): JsonObject {
  return loadObject(host(() => wit.card(upstream)));
}

/** Waits until the agent's task ends or needs input. */
export function send(upstream: string, content: unknown, { taskId, contextId }: Options = {}): Reply {
  return liftReply(host(() => wit.send(upstream, { content: lowerContent(content), taskId, contextId })));
}

/** Like `send`, but returns as soon as the agent has accepted the task. */
export function start(upstream: string, content: unknown, { taskId, contextId }: Options = {}): Reply {
  return liftReply(host(() => wit.start(upstream, { content: lowerContent(content), taskId, contextId })));
}

/** The task as it is now. */
export function getTask(upstream: string, taskId: string): Reply {
  return liftReply(host(() => wit.getTask(upstream, taskId)));
}

/** Asks the agent to stop the task. */
export function cancelTask(upstream: string, taskId: string): Reply {
  return liftReply(host(() => wit.cancelTask(upstream, taskId)));
}
