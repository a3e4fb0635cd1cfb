// Makes a component of a plugin, the SDK and StarlingMonkey.

import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const SDK = fileURLToPath(new URL("..", import.meta.url));

/**
 * @param {string} jco
 * @param {string} source
 * @param {{ kind: string, tools: unknown[] }} plugin
 * @param {string} out
 * @returns {number} The exit code.
 */
export function componentize(jco, source, { kind, tools }, out) {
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
