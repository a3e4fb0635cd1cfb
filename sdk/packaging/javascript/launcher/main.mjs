#!/usr/bin/env node
// The command `sandgate`. Node.js 20 cannot replace itself with a program, so this runs the gateway as its child, with
// the same streams, passes signals on, and ends as the gateway did.

import { spawn } from "node:child_process";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { findBinary, whyNoBinary } from "./binary.mjs";
import { findNpx, isInForeground, withNpmFoldersLast } from "./processes.mjs";

const NPX_POLL_MS = 200;

/** @param {string} reason @returns {never} */
function fail(reason) {
  console.error(`sandgate: ${reason}`);
  process.exit(1);
}

/** Starts a shell that stops the gateway if this process is killed: its input then ends without a second line. */
function startWatchdog() {
  const shell = spawn("/bin/sh", ["-c", 'read pid && { read _ || kill "$pid"; }'], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  // The gateway serves just as well without the shell.
  for (const part of [shell, shell.stdin]) part.on("error", () => {});
  return {
    watch: (/** @type {number} */ pid) => shell.stdin.write(`${pid}\n`),
    dismiss: () => shell.stdin.write("\n"),
  };
}

const npx = findNpx();
const binary = findBinary() ?? fail(whyNoBinary());
const env = npx ? { ...process.env, PATH: withNpmFoldersLast(process.env.PATH ?? "") } : process.env;

// Before the gateway starts, so that no signal comes in between.
for (const signal of /** @type {const} */ (["SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT"])) {
  process.on(signal, () => {
    // A key at the terminal signals the gateway too, which must not see one Ctrl-C as two.
    const wasTyped = (signal === "SIGINT" || signal === "SIGQUIT") && isatty(0) && isInForeground();
    if (!wasTyped) gateway.kill(signal);
  });
}

const watchdog = startWatchdog();
const gateway = spawn(binary, process.argv.slice(2), { stdio: "inherit", env });
gateway.on("error", (error) => fail(`${binary} cannot be started: ${error.message}`));
if (gateway.pid) watchdog.watch(gateway.pid);

// npx signals only the shell through which it ran this command, and that shell passes nothing on.
if (npx) {
  const poll = setInterval(() => {
    if (findNpx() === npx) return;
    clearInterval(poll);
    gateway.kill("SIGTERM");
  }, NPX_POLL_MS);
}

gateway.on("exit", (status, signal) => {
  watchdog.dismiss();
  if (!signal) process.exit(status);
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
  // Node.js outlives some signals, such as SIGPIPE. A shell reports those in this way.
  process.exit(128 + constants.signals[signal]);
});
