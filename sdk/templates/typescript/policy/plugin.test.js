import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { host } from "#sandgate/testing";

// `host` stands in for the gateway. The plugin can be loaded only after it, hence `await import`.
const { beforeCall } = await import("./plugin.ts");

const entry = { id: "notes__write", tool: { name: "notes__write", description: "", inputSchema: {} } };

beforeEach(host.reset);

test("lets a harmless call through", () => {
  assert.equal(beforeCall(entry, { name: entry.id, arguments: { text: "A secret" } }), undefined);
});

test("denies a word from the config", () => {
  host.config = { blocked: ["secret"] };
  const verdict = beforeCall(entry, { name: entry.id, arguments: { text: "A secret" } });
  assert.deepEqual(verdict, { deny: "The arguments of notes__write may not mention secret." });
});
