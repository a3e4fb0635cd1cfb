// The official JavaScript client, as a desktop program that knows only a server's URL and has a person at a browser.
// Usage: node mcp_signing_in.mjs URL REVISION, with NODE_BIN set. Each line on stdin names a tool to call. It prints
// {"signIn": URL} or {"elicited": URL} for each page that the person must open, and then {"result", "token"}.

import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(`${process.env.NODE_BIN}/`);
const { Client, StreamableHTTPClientTransport, UnauthorizedError } = require("@modelcontextprotocol/client");

const [url, revision] = process.argv.slice(2);
const print = (line) => console.log(JSON.stringify(line));

const listener = createServer((_request, response) => response.end("The client is signed in.")).listen(0, "127.0.0.1");
await once(listener, "listening");
const redirectUrl = `http://127.0.0.1:${listener.address().port}/callback`;

const kept = {};
const keep = (name) => (value) => {
  kept[name] = value;
};
const authProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: "Desktop",
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  },
  clientInformation: () => kept.client,
  saveClientInformation: keep("client"),
  tokens: () => kept.tokens,
  saveTokens: keep("tokens"),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: keep("verifier"),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: keep("discovery"),
  redirectToAuthorization: (signIn) => {
    kept.callback = once(listener, "request");
    print({ signIn });
  },
};

async function connect() {
  const version =
    revision >= "2026"
      ? { versionNegotiation: { mode: { pin: revision } } }
      : { supportedProtocolVersions: [revision] };
  const client = new Client(
    { name: "desktop", version: "1" },
    { capabilities: { elicitation: { url: {} } }, ...version },
  );
  client.setRequestHandler("elicitation/create", ({ params }) => {
    print({ elicited: params.url });
    return { action: "accept" };
  });
  const transport = new StreamableHTTPClientTransport(new URL(url), { authProvider });
  try {
    await client.connect(transport);
    return client;
  } catch (error) {
    if (!(error instanceof UnauthorizedError) || kept.tokens) throw error;
    const [request] = await kept.callback;
    await transport.finishAuth(new URL(request.url, redirectUrl).searchParams);
    return connect();
  }
}

for await (const name of createInterface({ input: process.stdin })) {
  const client = await connect();
  const result = await client.callTool({ name, arguments: {} }, { timeout: 300_000 });
  await client.close();
  print({ result, token: kept.tokens.access_token });
}
listener.close();
