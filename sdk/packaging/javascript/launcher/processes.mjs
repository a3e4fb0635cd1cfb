// How the launcher was started. Linux tells that in /proc; on another system nothing is found.

import { readFileSync } from "node:fs";
import { basename, delimiter } from "node:path";

/** @param {number} pid */
function describe(pid) {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const nameEnd = stat.lastIndexOf(")");
    const [, parent, group, , , foreground] = stat.slice(nameEnd + 2).split(" ");
    return { name: stat.slice(stat.indexOf("(") + 1, nameEnd), parent: Number(parent), group, foreground };
  } catch {
    return undefined;
  }
}

/** The id of the `npx` that runs this process, directly or through a shell. */
export function findNpx() {
  // Under `npx OTHER`, it is for that program to say how long the gateway runs.
  if (!process.env.npm_lifecycle_script?.includes("sandgate")) return undefined;
  const parent = describe(process.pid)?.parent;
  const grandparent = parent && describe(parent)?.parent;
  return [parent, grandparent].find((pid) => pid && describe(pid)?.name.startsWith("npm exec"));
}

/** Whether a Ctrl-C at the terminal reaches this process's group. */
export function isInForeground() {
  const own = describe(process.pid);
  return !own || own.group === own.foreground;
}

/**
 * npx puts each `node_modules/.bin` from the current folder up first on PATH, and `node-gyp-bin` after them. There,
 * they would hide the `node` or `npx` that an upstream's `command` means.
 * @param {string} path
 */
export function withNpmFoldersLast(path) {
  const folders = path.split(delimiter);
  const added = folders.findIndex((folder) => basename(folder) === "node-gyp-bin") + 1;
  return [...folders.slice(added), ...folders.slice(0, added)].join(delimiter);
}
