import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { host } from "#sandgate/testing";

// `host` stands in for the gateway. The plugin can be loaded only after it, hence `await import`.
const { countWords } = await import("./plugin.js");

beforeEach(host.reset);

test("counts words", () => {
  assert.equal(countWords("one two  three"), "3");
  assert.equal(countWords(""), "0");
});
