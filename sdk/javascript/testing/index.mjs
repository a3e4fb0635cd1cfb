/**
 * Lets Node.js load a plugin, with a stand-in for the gateway. Import this first, and the plugin with `await import`:
 *
 * ```js
 * import { host } from "#sandgate/testing";
 * const { Content, tools } = await import("sandgate");
 * const { summarize } = await import("./plugin.js");
 *
 * test("summarizes", (t) => {
 *   host.config = { words: 1 };
 *   t.mock.method(tools, "call", () => new Content(["one two"]));
 *   assert.equal(summarize("notes.txt"), "one");
 * });
 * ```
 *
 * `host` has the config, the storage and the like. A call to a tool, a server, an agent, a model or `task.ask` throws
 * until the test replaces it.
 *
 * @module
 */

import module from "node:module";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import * as hooks from "./hooks.mjs";
import { fetch } from "./host.mjs";

export { host } from "./host.mjs";

// The SDK rounds no number, for which Node.js 20 needs this flag. Only a new context gets the function.
if (!("rawJSON" in JSON)) {
  setFlagsFromString("--harmony-json-parse-with-source");
  Object.assign(JSON, { rawJSON: runInNewContext("JSON.rawJSON") });
}

Object.assign(globalThis, { fetch });
process.setSourceMapsEnabled(true);
const registerHooks = Reflect.get(module, "registerHooks");
if (registerHooks) registerHooks(hooks);
else module.register("./hooks.mjs", import.meta.url);
