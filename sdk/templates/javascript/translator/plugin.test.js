import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { host } from "#sandgate/testing";

// `host` stands in for the gateway. The plugin can be loaded only after it, hence `await import`.
const { messageFor, toolsFor } = await import("./plugin.js");

const agent = { name: "weather", card: { description: "Knows the weather." } };

beforeEach(host.reset);

test("words a call as a message", () => {
  const [tool] = toolsFor(agent);
  assert.equal(tool.description, "Knows the weather.");
  assert.equal(messageFor(agent, tool, { name: tool.name, arguments: { question: "Rain?" } }), "Answer briefly: Rain?");
});
