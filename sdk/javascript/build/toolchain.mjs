// Finds jco, and the TypeScript compiler and the bundler that come with it.

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, dirname, join } from "node:path";
import { BuildError } from "./error.mjs";

const PACKAGE = "@bytecodealliance/jco";
const OLDEST_MINOR = 42;
const REMEDY = `install it with \`npm install --save-dev ${PACKAGE}@1.${OLDEST_MINOR}\``;

/** The folders where jco's package may be: the project's own, then those behind a `jco` on PATH. */
function candidates() {
  const inProject = createRequire(join(process.cwd(), "plugin.js")).resolve.paths(PACKAGE) ?? [];
  const onPath = (process.env.PATH ?? "").split(delimiter).filter((folder) => existsSync(join(folder, "jco")));
  return [
    ...inProject.map((modules) => join(modules, PACKAGE)),
    // npm links the command into the package, or on Windows puts a script beside `node_modules`.
    ...onPath.flatMap((folder) => [
      join(dirname(realpathSync(join(folder, "jco"))), ".."),
      join(folder, "node_modules", PACKAGE),
    ]),
  ];
}

/** @returns {{ jco: string, ts: typeof import("typescript-compiler-api"), bundler: string }} */
export function findToolchain() {
  for (const file of candidates().map((folder) => join(folder, "package.json"))) {
    const manifest = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
    if (manifest.name !== PACKAGE) continue;
    const [major, minor] = manifest.version.split(".").map(Number);
    if (major === 1 && minor < OLDEST_MINOR) {
      throw new BuildError(`jco ${manifest.version} is too old, and 1.${OLDEST_MINOR} is needed; ${REMEDY}.`);
    }
    const require = createRequire(realpathSync(file));
    // TypeScript 7 has no compiler API in JavaScript, so jco brings version 6 under this name.
    const ts = require("typescript-compiler-api");
    return { jco: join(dirname(file), manifest.bin.jco), ts, bundler: require.resolve("rolldown") };
  }
  throw new BuildError(`jco is missing; ${REMEDY}.`);
}
