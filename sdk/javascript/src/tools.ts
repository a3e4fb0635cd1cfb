// Every tool that the plugin was granted with `allow.tools`, whatever protocol is behind it.

import * as wit from "sandgate:plugin/tools@0.1.0";
import type { Content, Failure, JsonObject, Tool, ToolCall } from "./values";
import { host, liftContent, liftOutcome, liftTool, lowerCall } from "./wire";

/** Empty when nothing was granted. */
export function listTools(): Tool[] {
  return wit.listTools().map(liftTool);
}

/** Calls a tool through the gateway's policies. */
export function call(name: string, args: JsonObject = {}, { protocol }: { protocol?: string } = {}): Content {
  return liftContent(host(() => wit.call(lowerCall({ name, arguments: args, protocol }))));
}

/** Runs the calls concurrently. The outcomes are in order, and a failure is returned, not thrown. */
export function callAll(calls: Omit<ToolCall, "extra">[]): (Content | Failure)[] {
  // A model's tool requests fit here too, and their `extra` is for the provider alone.
  return wit.callAll(calls.map((each) => lowerCall({ ...each, extra: undefined }))).map(liftOutcome);
}
