// The agent's language model, granted with `allow.llm`. Provider keys stay in the host.

import * as wit from "sandgate:plugin/llm@0.1.0";
import { dump, loadObject } from "./json";
import { Content, type JsonObject, type Tool } from "./values";
import { host, liftContent, lowerContent, lowerOutcome, lowerTool } from "./wire";

/** A call that the model wants made. */
export interface ToolRequest {
  id: string;
  name: string;
  arguments: JsonObject;
  extra?: string;
}

/** What came of the request with this id: content, or a `Failure`. */
export interface ToolResponse {
  id: string;
  outcome: unknown;
}

/** The model's turn. Put it among the next turns as it is. */
export interface Answer {
  text: string;
  toolRequests: ToolRequest[];
  /** JSON text: usage, the stop reason, and what the provider wants back unchanged. */
  extra?: string;
}

/** Text and content are the user's turns. */
export type Turn = string | Content | Answer | ToolResponse;

export interface Options {
  instructions?: string;
  model?: string;
  temperature?: number;
  maxTokens?: number;
  responseSchema?: JsonObject;
}

/** One model turn. The plugin runs any tool that the model requests; `tools.listTools` has those it may call. */
export function complete(prompt: string | Turn[], options: Options & { tools?: Tool[] } = {}): Answer {
  const answer = host(() => wit.complete(lowerPrompt(prompt, options), (options.tools ?? []).map(lowerTool)));
  const toolRequests = answer.toolRequests.map((request) => ({ ...request, arguments: loadObject(request.arguments) }));
  return { ...answer, toolRequests };
}

/** The whole loop: the host runs the named tools, if granted, until the model answers. */
export function run(prompt: string | Turn[], options: Options & { tools?: string[] } = {}): Content {
  return liftContent(host(() => wit.run(lowerPrompt(prompt, options), options.tools ?? [])));
}

function lowerPrompt(prompt: string | Turn[], options: Options): wit.Prompt {
  const { instructions, model, temperature, maxTokens, responseSchema } = options;
  return {
    instructions,
    turns: [prompt].flat().map(lowerTurn),
    options: dump({ model, temperature, max_tokens: maxTokens, response_schema: responseSchema }),
  };
}

function lowerTurn(turn: Turn): wit.Turn {
  if (typeof turn === "string" || turn instanceof Content) return { tag: "user", val: lowerContent(turn) };
  if ("outcome" in turn) return { tag: "tool", val: { id: turn.id, outcome: lowerOutcome(turn.outcome) } };
  const toolRequests = turn.toolRequests.map((request) => ({ ...request, arguments: dump(request.arguments) }));
  return { tag: "assistant", val: { ...turn, toolRequests } };
}
