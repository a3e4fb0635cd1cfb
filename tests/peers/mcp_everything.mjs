// Runs `server-everything` over Streamable HTTP on loopback, where by itself it would listen on every interface.
// Usage: node mcp_everything.mjs PORT, with NODE_BIN set.

import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function (_port, listening) {
  return listen.call(this, Number(process.argv[2]), "127.0.0.1", listening);
};
await import(`${process.env.NODE_BIN}/../@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js`);
