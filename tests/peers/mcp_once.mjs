// Makes one call with the official JavaScript client, and prints its result or its error.
// Usage: node mcp_once.mjs, with {url, key, call, revision?, timeout?} on stdin, and NODE_BIN set.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(`${process.env.NODE_BIN}/`);
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");

const { url, key, call, revision, timeout } = JSON.parse(readFileSync(0, "utf8"));
const version = revision >= "2026" ? { versionNegotiation: { mode: { pin: revision } } } : {};
const client = new Client({ name: "once", version: "1" }, version);
const requestInit = { headers: { Authorization: `Bearer ${key}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));

const result = await client.callTool(call, timeout ? { timeout } : {}).catch((error) => ({ error: String(error) }));
// A cancel is sent in the background, and closing would cut it off.
await client.listTools();
await client.close();
console.log(JSON.stringify(result));
