// Node's module hooks: they find `sandgate` and the host's imports, and compile TypeScript.
// They await nothing, so they serve both `register` and `registerHooks`.

import { readFileSync, statSync } from "node:fs";
import module from "node:module";
import { fileURLToPath } from "node:url";
import { BuildError } from "../build/error.mjs";
import { findToolchain } from "../build/toolchain.mjs";

/** @type {module.ResolveHook} */
export function resolve(specifier, context, next) {
  if (specifier === "sandgate") return next(new URL("sandgate.mjs", import.meta.url).href, context);
  if (specifier.startsWith("sandgate:plugin/")) return next(new URL("imports.mjs", import.meta.url).href, context);
  const { parentURL } = context;
  if (!specifier.startsWith(".") || !parentURL?.startsWith("file:") || parentURL.includes("/node_modules/")) {
    return next(specifier, context);
  }
  // The bundler's rules, which are looser than Node's.
  const names = ["", ".ts", ".js", "/index.ts", "/index.js"].map((ending) => specifier + ending);
  const isFile = (/** @type {string} */ name) =>
    statSync(new URL(name, parentURL), { throwIfNoEntry: false })?.isFile();
  return next([...names, specifier.replace(/js$/, "ts")].find(isFile) ?? specifier, context);
}

/** @type {((source: string, file: string) => string) | undefined} */
let compile;

/** @type {module.LoadHook} */
export function load(url, context, next) {
  if (!/^file:.*\.m?ts$/.test(url)) return next(url, context);
  compile ??= findCompiler();
  const file = fileURLToPath(url);
  return { format: "module", source: compile(readFileSync(file, "utf8"), file), shortCircuit: true };
}

/**
 * The build's own compiler. Node's, from 22.13, needs nothing installed, but knows no `enum`.
 * @returns {(source: string, file: string) => string}
 */
function findCompiler() {
  try {
    const { ts } = findToolchain();
    const compilerOptions = { module: ts.ModuleKind.ESNext, target: ts.ScriptTarget.ES2022, inlineSourceMap: true };
    return (source, fileName) => ts.transpileModule(source, { fileName, compilerOptions }).outputText;
  } catch (error) {
    if (!(error instanceof BuildError)) throw error;
    const strip = Reflect.get(module, "stripTypeScriptTypes");
    if (strip) return (source) => strip(source);
    throw new Error(`Before Node.js 22.13, tests need the TypeScript compiler that comes with jco. ${error.message}`);
  }
}
