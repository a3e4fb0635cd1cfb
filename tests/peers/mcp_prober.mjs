#!/usr/bin/env node
// A stdio MCP server that does what it is told, and says what came of it, as `mcp_prober.py` describes.

import { execFileSync, spawn } from "node:child_process";
import dgram from "node:dgram";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import readline from "node:readline";
import tls from "node:tls";
import { fileURLToPath } from "node:url";

const PATIENCE = 10_000;
const SELF = fileURLToPath(import.meta.url);

function exchange(connection, text) {
  return new Promise((resolve, reject) => {
    connection.setTimeout(PATIENCE, () => connection.destroy(new Error("timed out")));
    connection.on("error", reject).on("close", () => resolve(""));
    connection.on("data", (reply) => resolve(reply.toString())).write(text);
  }).finally(() => connection.destroy());
}

const ACTIONS = {
  read: (path) => fs.readFileSync(path, "utf8"),
  open: (path) => fs.closeSync(fs.openSync(path)),
  list: (path) => fs.readdirSync(path).sort(),
  append: fs.appendFileSync,
  truncate: fs.truncateSync,
  remove: fs.unlinkSync,
  rename: fs.renameSync,
  mkdir: fs.mkdirSync,
  symlink: fs.symlinkSync,
  link: fs.linkSync,
  chmod: fs.chmodSync,
  async fetch(url) {
    const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return response.text();
  },
  tcp: (host, port, text) => exchange(net.connect(port, host), text),
  tls: (host, port, servername, text) =>
    exchange(tls.connect({ host, port, servername, checkServerIdentity: () => undefined }), text),
  async unix(path) {
    const connection = net.connect(path);
    await once(connection, "connect");
    connection.destroy();
  },
  udp(host, port) {
    const sender = dgram.createSocket("udp4");
    return new Promise((resolve, reject) => {
      sender.on("error", reject).send("hello", port, host, (error) => (error ? reject(error) : resolve()));
    }).finally(() => sender.close());
  },
  async listen() {
    const server = net.createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    server.close();
  },
  signal: (pid, name) => process.kill(pid, name),
  linger(detached) {
    setTimeout(() => {}, 60_000);
    return spawn(process.execPath, [SELF, "--sleep"], { detached, stdio: "ignore" }).pid;
  },
  env: () => process.env,
  uid: () => process.getuid(),
};
const RESULTS = {
  initialize: {
    protocolVersion: "2025-06-18",
    capabilities: { tools: {} },
    serverInfo: { name: "prober", version: "1" },
  },
  ping: {},
  "tools/list": { tools: [{ name: "attempt", inputSchema: { type: "object" } }] },
};

async function attempt(action, args, child) {
  if (child) return JSON.parse(execFileSync(process.execPath, [SELF, "--once", JSON.stringify([action, args])]));
  const act = ACTIONS[action].bind(null, ...args);
  try {
    return { value: (await act()) ?? null };
  } catch (error) {
    return { error: `${error.message} ${error.cause ?? ""}` };
  }
}

async function answer({ method, params }) {
  if (method === "tools/call") {
    const { action, args, child } = params.arguments;
    const text = Buffer.from(JSON.stringify(await attempt(action, args, child))).toString("hex");
    return { result: { content: [{ type: "text", text }] } };
  }
  return method in RESULTS ? { result: RESULTS[method] } : { error: { code: -32601, message: "Unknown" } };
}

const [mode, order] = process.argv.slice(2);
if (mode === "--once") {
  process.stdout.write(JSON.stringify(await attempt(...JSON.parse(order))), () => process.exit());
} else if (mode === "--sleep") {
  setTimeout(() => {}, 60_000);
} else {
  for (const path of process.argv.slice(2)) fs.readFileSync(path);
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    if ("id" in request) console.log(JSON.stringify({ jsonrpc: "2.0", id: request.id, ...(await answer(request)) }));
  }
}
