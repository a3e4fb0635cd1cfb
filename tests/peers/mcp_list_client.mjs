// Lists tools with the official TypeScript clients, and prints the names that each got.
// Usage: node mcp_list_client.mjs URL, with NODE_BIN set.

import { createRequire } from "node:module";

const require = createRequire(`${process.env.NODE_BIN}/`);
const current = require("@modelcontextprotocol/client");
// The first major version, which `server-everything` brings, compiles each output schema as it lists.
const first = {
  ...require("@modelcontextprotocol/sdk/client/index.js"),
  ...require("@modelcontextprotocol/sdk/client/streamableHttp.js"),
};

async function list({ Client, StreamableHTTPClientTransport }, options) {
  const client = new Client({ name: "lister", version: "1" }, options);
  await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));
  try {
    return (await client.listTools()).tools.map((tool) => tool.name);
  } finally {
    await client.close();
  }
}

const seen = [
  await list(first, {}),
  await list(current, { supportedProtocolVersions: ["2025-11-25"] }),
  await list(current, { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
];
console.log(JSON.stringify(seen));
