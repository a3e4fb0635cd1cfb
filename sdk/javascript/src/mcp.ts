// The MCP servers that the plugin was granted with `allow.upstreams`.

import * as wit from "sandgate:plugin/mcp@0.1.0";
import { dump, load, loadObject } from "./json";
import type { Content, Json, JsonObject, Tool } from "./values";
import { host, liftContent, liftTool } from "./wire";

/** The server's tools, under its own names. */
export function listTools(upstream: string): Tool[] {
  return host(() => wit.listTools(upstream)).map(liftTool);
}

/** Needs `allow.tools` too. */
export function callTool(upstream: string, name: string, args: JsonObject = {}): Content {
  return liftContent(host(() => wit.callTool(upstream, name, dump(args))));
}

/** MCP resource descriptions, each with its `uri` and `name`. */
export function listResources(upstream: string): JsonObject[] {
  return host(() => wit.listResources(upstream)).map(loadObject);
}

/** The resource's contents. */
export function readResource(upstream: string, uri: string): Content {
  return liftContent(host(() => wit.readResource(upstream, uri)));
}

/** MCP prompt descriptions, each with its `name` and `arguments`. */
export function listPrompts(upstream: string): JsonObject[] {
  return host(() => wit.listPrompts(upstream)).map(loadObject);
}

/** The prompt's messages. */
export function getPrompt(upstream: string, name: string, args: Record<string, string> = {}): Json {
  return load(host(() => wit.getPrompt(upstream, name, dump(args))));
}
