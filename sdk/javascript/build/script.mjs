// Makes one ES module of a plugin and its dependencies, for the gateway's own engine. It imports only `sandgate`.

/** @import * as Rolldown from "rolldown" */

import { isBuiltin } from "node:module";
import { relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { stripVTControlCharacters } from "node:util";
import { BuildError } from "./error.mjs";

const OTHER_ENGINE = "`sandgate plugin build --engine starlingmonkey`";

/**
 * @param {string} bundler Where Rolldown is.
 * @param {string} source
 */
export async function bundleScript(bundler, source) {
  /** @type {typeof Rolldown} */
  const { build } = await import(pathToFileURL(bundler).href);
  /** @type {Set<string>} */
  const refusals = new Set();
  const { output } = await build({
    input: resolve(source),
    // A package's build for workers or browsers needs least of Node.js.
    platform: "browser",
    resolve: { conditionNames: ["worker", "browser"] },
    plugins: [importChecker(refusals)],
    checks: { pluginTimings: false },
    output: { format: "esm", codeSplitting: false },
    write: false,
  }).catch((error) => {
    throw new BuildError(stripVTControlCharacters(error.message).trim());
  });
  if (refusals.size) throw new BuildError([...refusals].sort().join("\n"));
  return output[0].code;
}

/**
 * @param {Set<string>} refusals Gets a sentence for each import that the engine could not serve.
 * @returns {Rolldown.Plugin}
 */
function importChecker(refusals) {
  return {
    name: "sandgate",
    async resolveId(id, importer, options) {
      if (!importer || id.startsWith("\0")) return null;
      if (id !== "sandgate") {
        const found = /^(node|wasi|sandgate):/.test(id) ? null : await this.resolve(id, importer, options);
        if (found && !found.external) return found;
        refusals.add(`${relative(".", importer)} imports ${id}, ${whyNot(id)}.`);
      }
      return { id, external: true };
    },
  };
}

/** @param {string} id */
function whyNot(id) {
  if (isBuiltin(id))
    return `which is part of Node.js; do without it, or try ${OTHER_ENGINE}, which has some of Node.js`;
  if (id.startsWith("wasi:")) return `which QuickJS does not have; use ${OTHER_ENGINE}`;
  if (id.startsWith("sandgate:")) return `a bare WIT interface; import from "sandgate", or use ${OTHER_ENGINE}`;
  return /^[./]|:/.test(id) ? "which is no file here" : "which is not installed; add it with `npm install`";
}
