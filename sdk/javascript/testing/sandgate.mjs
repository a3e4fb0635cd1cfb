// What `sandgate` is under Node.js: the SDK, with namespaces that are plain objects, so that a test can replace their
// functions.

import * as sdk from "../src/index.ts";
import { liftContent, lowerContent } from "../src/wire.ts";
import { host } from "./host.mjs";

export * from "../src/index.ts";

export const http = { ...sdk.http };
export const kv = { ...sdk.kv };
export const runtime = { ...sdk.runtime };

export const a2a = missing("a2a", sdk.a2a);
export const conversation = missing("conversation", sdk.conversation);
export const llm = missing("llm", sdk.llm);
export const mcp = missing("mcp", sdk.mcp);
export const tools = missing("tools", sdk.tools);

export const task = {
  ...missing("task", sdk.task),
  caller: () => host.caller,
  origin: () => undefined,
  progress: (/** @type {string} */ text) => void host.progress.push(text),
  emit: (/** @type {unknown} */ content) => void host.emitted.push(...liftContent(lowerContent(content)).parts),
  sleep() {},
};

/**
 * @param {string} namespace
 * @param {object} functions
 */
function missing(namespace, functions) {
  const refusing = (/** @type {string} */ name) => () => {
    const remedy = `replace it with \`t.mock.method(${namespace}, "${name}", () => …)\``;
    throw new Error(`${namespace}.${name} needs a gateway; in a test, ${remedy}.`);
  };
  return Object.fromEntries(Object.keys(functions).map((name) => [name, refusing(name)]));
}
