// Builds `plugin.ts` or `plugin.js` in the current folder. `sandgate plugin build` runs it.
// For StarlingMonkey, OUT is a component. For QuickJS it is JSON, from which the gateway makes one.

import { existsSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { componentize } from "./build/component.mjs";
import { BuildError } from "./build/error.mjs";
import { readPlugin } from "./build/plugin.mjs";
import { bundleScript } from "./build/script.mjs";
import { findToolchain } from "./build/toolchain.mjs";

/** @param {string[]} args */
async function build([out, flag = "--engine", ...rest]) {
  const engine = rest.join(" ") || "starlingmonkey";
  if (!out || flag !== "--engine" || !["quickjs", "starlingmonkey"].includes(engine)) {
    throw new BuildError("Usage: build.mjs OUT [--engine quickjs|starlingmonkey]");
  }
  const source = ["plugin.ts", "plugin.js"].find((name) => existsSync(name));
  if (!source) throw new BuildError(`There is no plugin.ts or plugin.js in ${process.cwd()}.`);
  const { jco, ts, bundler } = findToolchain();
  const plugin = readPlugin(ts, resolve(source), fileURLToPath(new URL("src/index.ts", import.meta.url)));
  if (engine === "starlingmonkey") return componentize(jco, source, plugin, out);
  writeFileSync(out, JSON.stringify({ ...plugin, code: await bundleScript(bundler, source) }));
  return 0;
}

try {
  process.exitCode = await build(process.argv.slice(2));
} catch (error) {
  if (!(error instanceof BuildError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
