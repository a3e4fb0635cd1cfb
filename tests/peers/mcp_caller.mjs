// Lists a server's tools with the official JavaScript client, makes calls, and prints the tools and each result or error.
// Usage: node mcp_caller.mjs, with {url, revision, calls: {LABEL: {name, arguments}}} on stdin, and NODE_BIN set.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(`${process.env.NODE_BIN}/`);
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");

const { url, revision, calls } = JSON.parse(readFileSync(0, "utf8"));
const version =
  revision >= "2026" ? { versionNegotiation: { mode: { pin: revision } } } : { supportedProtocolVersions: [revision] };
const client = new Client({ name: "caller", version: "1" }, version);
await client.connect(new StreamableHTTPClientTransport(new URL(url)));

// The client checks a result only against the schema of a tool that it has listed.
const tools = Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool]));
const results = {};
for (const [label, call] of Object.entries(calls)) {
  results[label] = await client.callTool(call).catch((error) => ({ error: String(error) }));
}
await client.close();
console.log(JSON.stringify({ tools, results }));
