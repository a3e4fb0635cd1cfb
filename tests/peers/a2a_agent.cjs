// The agent of `a2a_agent.py`, less `drop`, on the official JavaScript SDK. Usage: a2a_agent.cjs PORT

const { randomUUID } = require("node:crypto");
const { promisify } = require("node:util");
const a2a = require("@a2a-js/sdk");
const { AgentEvent, DefaultRequestHandler, InMemoryTaskStore, STATE_HEADERS_KEY } = require("@a2a-js/sdk/server");
const { UserBuilder, agentCardHandler, jsonRpcHandler, restHandler } = require("@a2a-js/sdk/server/express");
const { A2AService, grpcService } = require("@a2a-js/sdk/server/grpc");
const grpc = require("@grpc/grpc-js");
const express = require("express");

const PARTS = [
  { raw: "AP/+", filename: "ticket.bin", mediaType: "application/x-ticket" },
  { url: "https://files.invalid/map.png", filename: "map.png", mediaType: "image/png" },
  { data: { seats: 2, price: 9.5, stops: ["Oslo", null] } },
];

// How to cancel each task that hangs.
const hanging = new Map();

async function execute(binding, { taskId, contextId, task, userMessage, context }, bus) {
  const ids = { taskId, contextId };
  const become = (state, text) => {
    const message = text && { ...ids, messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
    const status = { state: `TASK_STATE_${state}`, message };
    bus.publish(AgentEvent.statusUpdate(a2a.TaskStatusUpdateEvent.fromJSON({ ...ids, status })));
  };
  const finish = (...chunks) => {
    for (const [index, parts] of chunks.entries()) {
      const chunk = { artifact: { artifactId: "answer", parts }, append: index > 0, lastChunk: !chunks[index + 1] };
      bus.publish(AgentEvent.artifactUpdate(a2a.TaskArtifactUpdateEvent.fromJSON({ ...ids, ...chunk })));
    }
    become("COMPLETED");
  };

  const [{ text }, ...others] = a2a.Message.toJSON(userMessage).parts;
  console.log("received", text);
  const submitted = { id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } };
  bus.publish(AgentEvent.task(a2a.Task.fromJSON(submitted)));
  become("WORKING");
  if (task) return finish([{ text: `Booked ${text}` }]);
  switch (text.split(" ")[0]) {
    case "who": {
      const team = context.state.get(STATE_HEADERS_KEY)["x-team"];
      return finish([{ data: { binding, tenant: context.tenant ?? "", team } }]);
    }
    case "parts":
      return finish([...PARTS, ...others]);
    case "chunks":
      return finish([{ text: "one " }], [{ text: "two " }], [{ text: "three" }]);
    case "ask":
      return become("INPUT_REQUIRED", "Which city?");
    case "fail":
      return become("FAILED", "The kitchen is closed.");
    case "hang":
      await new Promise((cancel) => hanging.set(taskId, cancel));
      console.log("cancelled", taskId);
      return become("CANCELED");
    default:
      return finish([{ text: `echo: ${text}` }]);
  }
}

function cardOf(urls, tenant) {
  const interfaces = Object.entries(urls).map(([protocolBinding, url]) => ({ url, protocolBinding, tenant }));
  return a2a.AgentCard.fromJSON({
    name: "Travel agent",
    description: "Speaks every binding.",
    version: "1.0.0",
    supportedInterfaces: interfaces.map((offered) => ({ ...offered, protocolVersion: "1.0" })),
    capabilities: { streaming: true },
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [{ id: "talk", name: "Talk", description: "Answers a message.", tags: ["test"] }],
  });
}

async function main(port) {
  const server = new grpc.Server();
  const grpcPort = await promisify(server.bindAsync).call(
    server,
    "127.0.0.1:0",
    grpc.ServerCredentials.createInsecure(),
  );
  const urls = {
    GRPC: `127.0.0.1:${grpcPort}`,
    "HTTP+JSON": `http://127.0.0.1:${port}/rest`,
    JSONRPC: `http://127.0.0.1:${port}/rpc`,
  };
  const serving = (binding) => {
    const executor = {
      execute: (request, bus) => execute(binding, request, bus),
      cancelTask: async (taskId) => hanging.get(taskId)(),
    };
    const requestHandler = new DefaultRequestHandler(cardOf(urls), new InMemoryTaskStore(), executor);
    return { requestHandler, userBuilder: UserBuilder.noAuthentication };
  };
  server.addService(A2AService, grpcService(serving("GRPC")));
  express()
    .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: async () => cardOf(urls) }))
    .get("/only/:binding.json", ({ params: { binding } }, response) =>
      response.json(a2a.AgentCard.toJSON(cardOf({ [binding]: urls[binding] }, "acme"))),
    )
    .use("/rpc", jsonRpcHandler(serving("JSONRPC")))
    .use("/rest", restHandler(serving("HTTP+JSON")))
    .listen(port, "127.0.0.1");
}

main(Number(process.argv[2]));
