// Builds `plugin.ts` or `plugin.js` in the current folder into a component.
// `sandgate plugin build` runs it: `build.mjs OUT`.

import { spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { BuildError } from "./build/error.mjs";
import { readPlugin } from "./build/plugin.mjs";
import { findToolchain } from "./build/toolchain.mjs";

const SDK = fileURLToPath(new URL(".", import.meta.url));

/** @param {string | undefined} out */
function build(out) {
  if (!out) throw new BuildError("Usage: build.mjs OUT");
  const source = ["plugin.ts", "plugin.js"].find((name) => existsSync(name));
  if (!source) throw new BuildError(`There is no plugin.ts or plugin.js in ${process.cwd()}.`);
  const { jco, ts } = findToolchain();
  const { kind, tools } = readPlugin(ts, resolve(source), join(SDK, "src", "index.ts"));

  const entry = join(SDK, "..", "bundle.mjs");
  const lines = [
    `import * as plugin from "../${source}";`,
    `import { bind } from "./${basename(SDK)}/src/exports/${kind}.ts";`,
    `export const ${kind} = bind(plugin${kind === "skill" ? `, ${JSON.stringify(tools)}` : ""});`,
  ];
  writeFileSync(entry, `${lines.join("\n")}\n`);

  const command = [jco, "componentize", entry, "--out", resolve(out)];
  command.push("--wit", join(SDK, "..", "wit"), "--world-name", `${kind}-plugin`, "--disable", "fetch-event");
  command.push("--bundle", "--bundle-config", join(SDK, "build", "bundle.config.mjs"));
  return spawnSync(process.execPath, command, { stdio: ["ignore", "ignore", "inherit"] }).status === 0 ? 0 : 1;
}

try {
  process.exitCode = build(process.argv[2]);
} catch (error) {
  if (!(error instanceof BuildError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
