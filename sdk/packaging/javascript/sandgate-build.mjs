#!/usr/bin/env node
// `sandgate-build OUT`: builds `plugin.ts` or `plugin.js` into a component with this package's SDK, where no gateway is
// installed.

import { spawnSync } from "node:child_process";
import { cpSync } from "node:fs";

const [out, ...rest] = process.argv.slice(2);
if (!out || out.startsWith("-") || rest.length) {
  console.error("Usage: sandgate-build OUT.wasm");
  process.exit(1);
}
// The same layout as `sandgate plugin build` makes.
cpSync(new URL("kit", import.meta.url), ".sandgate", { recursive: true });
process.exitCode = spawnSync(process.execPath, [".sandgate/sdk/build.mjs", out], { stdio: "inherit" }).status ?? 1;
