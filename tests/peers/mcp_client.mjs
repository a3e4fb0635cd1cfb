// Visits the hotel with the official JavaScript client, and prints what it saw on each visit.
// Usage: node mcp_client.mjs, with a JSON list of {revision, transport, url | command} on stdin, and NODE_BIN set.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(`${process.env.NODE_BIN}/`);
const { Client, SSEClientTransport, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const transports = {
  http: ({ url }) => new StreamableHTTPClientTransport(new URL(url)),
  sse: ({ url }) => new SSEClientTransport(new URL(url)),
  stdio: ({ command: [command, ...args] }) => new StdioClientTransport({ command, args, env: process.env }),
};

async function visit(plan) {
  const { revision } = plan;
  const asks = revision >= "2025-06-18";
  const version =
    revision >= "2026"
      ? { versionNegotiation: { mode: { pin: revision } } }
      : { supportedProtocolVersions: [revision] };
  const client = new Client(
    { name: "guest", version: "1" },
    { capabilities: asks ? { elicitation: {} } : {}, ...version },
  );
  if (asks) {
    client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Ann", floor: 3 } }));
  }
  await client.connect(transports[plan.transport](plan));
  try {
    const call = async (name) => (await client.callTool({ name, arguments: {} })).content[0].text;
    const welcome = await client.getPrompt({ name: "hotel__welcome", arguments: { guest: "Ann" } });
    return {
      revision: client.getNegotiatedProtocolVersion(),
      listed: (await client.listTools()).tools.some((tool) => tool.name === "hotel__clean"),
      called: await call("hotel__clean"),
      read: (await client.readResource({ uri: "hotel://rooms/101" })).contents[0].text,
      prompt: welcome.messages[0].content.text,
      asked: asks ? await call("hotel__check_in") : null,
    };
  } finally {
    await client.close();
  }
}

const seen = [];
for (const plan of JSON.parse(readFileSync(0, "utf8"))) {
  seen.push(await visit(plan).catch((error) => String(error)));
}
console.log(JSON.stringify(seen));
