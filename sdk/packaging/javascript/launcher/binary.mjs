// Finds the gateway's binary. npm installs the one optional dependency whose `os`, `cpu` and `libc` fit the machine.

import { accessSync, closeSync, constants, openSync, readSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";

const require = createRequire(import.meta.url);
const PACKAGE = `sandgate-${process.platform}-${process.arch}`;
const BUILD_IT = "build it with `cargo install --locked sandgate`.";

/** @returns {string | undefined} */
export function findBinary() {
  const needed = neededGlibc();
  const fits = needed && (systemGlibc() ?? "0").localeCompare(needed, "en", { numeric: true }) >= 0;
  if (fits) return require.resolve(`${PACKAGE}/sandgate`);
  // This command must not hide a binary that the user has built.
  const name = process.platform === "win32" ? "sandgate.exe" : "sandgate";
  return (process.env.PATH ?? "")
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => join(folder, name))
    .find(isBinary);
}

export function whyNoBinary() {
  const glibc = systemGlibc();
  if (!glibc || !(PACKAGE in require("../package.json").optionalDependencies)) {
    const system = `${process.platform} ${process.arch}${process.platform === "linux" && !glibc ? " without glibc" : ""}`;
    return (
      `this package has no gateway for ${system}. It has one for Linux with glibc, on x86-64 and 64-bit Arm. ` +
      `Elsewhere, ${BUILD_IT}`
    );
  }
  const needed = neededGlibc();
  if (needed) return `the packaged gateway needs glibc ${needed}, and this system has ${glibc}; ${BUILD_IT}`;
  return `the gateway is in the package ${PACKAGE}, which is missing; install sandgate again with --include=optional.`;
}

/** @returns {string | undefined} Nothing if this platform's package is not installed. */
function neededGlibc() {
  try {
    return require(`${PACKAGE}/package.json`).glibc;
  } catch {
    return undefined;
  }
}

/** @returns {string | undefined} */
function systemGlibc() {
  const report = /** @type {{ header: { glibcVersionRuntime?: string } }} */ (process.report.getReport());
  return report.header.glibcVersionRuntime;
}

/**
 * A script does not count, since it may be a launcher that leads back here.
 * @param {string} path
 */
function isBinary(path) {
  try {
    accessSync(path, constants.X_OK);
    const [file, start] = [openSync(path, "r"), Buffer.alloc(2)];
    readSync(file, start);
    closeSync(file);
    return start.toString() !== "#!";
  } catch {
    return false;
  }
}
