/**
 * Write Sandgate plugins in JavaScript or TypeScript.
 *
 * A skill is a `plugin.ts` or `plugin.js` whose exported functions are its tools. Their types make the schemas, and
 * their doc comments the descriptions:
 *
 * ```ts
 * export function countWords(text: string): string {
 *   return String(text.match(/\S+/g)?.length ?? 0);
 * }
 * ```
 *
 * `Policy` and `Translator` describe the other two kinds. The namespaces call the host, and throw `Failure` when it
 * refuses.
 *
 * @module
 */

/// <reference path="./imports.d.ts" />

export * as a2a from "./a2a";
export * as conversation from "./conversation";
export type { Agent, Entry, Policy, Translator, Verdict } from "./hooks";
export * as http from "./http";
export * as kv from "./kv";
export * as llm from "./llm";
export * as mcp from "./mcp";
export * as runtime from "./runtime";
export * as task from "./task";
export * as tools from "./tools";
export * from "./values";
