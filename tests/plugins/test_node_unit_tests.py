"""Node's runner tests a plugin in the folder that `plugin new` made."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.environment import CACHE, environment
from harness.guests import toolchain_path

NEW_NODE = Path(shutil.which("node", path=CACHE / "node22" / "bin") or shutil.which("node"))

PLUGIN = """
import { http, kv, runtime, task, tools } from "sandgate";
import { Step } from "./step";

export function visit(page: string): number {
  task.progress(`${task.caller().id} visits`);
  task.emit({ page });
  runtime.log(page, "warn");
  return kv.update(`visits/${page}`, (count = 0) => count + Step.One);
}
export const read = (path: string) => tools.call("files__read", { path }).text;
export const post = () => http.post("https://api.test/a", { json: { id: 2n ** 64n } }).json();
export const download = async () => (await fetch("https://api.test/b")).json();
"""

TESTS = """
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { host } from "#sandgate/testing";

const { Content, conversation, Failure, kv, tools } = await import("sandgate");
const { download, post, read, visit } = await import("./plugin.ts");

beforeEach(host.reset);

for (const round of [1, 2]) {
  test(`storage is in memory, and empty in round ${round}`, () => {
    host.caller.id = "ann";
    assert.deepEqual([visit("b"), visit("b"), visit("a")], [1, 2, 1]);
    assert.deepEqual([...kv.keys("visits/")], ["visits/a", "visits/b"]);
    assert.deepEqual(
      [host.progress[0], host.emitted[0], host.logs[0]],
      ["ann visits", { data: { page: "b" } }, { level: "warn", text: "b" }],
    );
  });
}

test("a tool is replaced", (t) => {
  t.mock.method(tools, "call", (name, { path }) => new Content([`${name} ${path}`]));
  assert.equal(read("a.txt"), "files__read a.txt");
});

test("what is not replaced says how to", async () => {
  assert.throws(() => read("a.txt"), /t.mock.method\\(tools, "call"/);
  assert.throws(conversation.calls, /t.mock.method\\(conversation, "calls"/);
  assert.throws(post, /POST https:..api.test.a .*host.http/);
  await assert.rejects(download, /GET https:..api.test.b .*host.http/);
});

test("requests are answered, and no number is rounded", async () => {
  host.http = ({ method, text }) => (method === "POST" ? { body: text } : { json: [1] });
  assert.deepEqual([post(), await download()], [{ id: 2n ** 64n }, [1]]);
});

test("a request is refused as the gateway would", async () => {
  host.http = () => {
    throw new Failure("No.", "denied");
  };
  assert.throws(post, { kind: "denied" });
  await assert.rejects(download, { name: "TypeError", message: "No." });
});
"""


def new(lab, language, kind="skill") -> Path:
    result = lab.cli("plugin", "new", "word-tools", "--lang", language, "--kind", kind)
    assert result.returncode == 0, result.stderr
    return lab.directory / "word-tools"


def run(project, *command, path=None) -> subprocess.CompletedProcess:
    variables = environment(PATH=path or toolchain_path(), npm_config_update_notifier="false")
    return subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True, timeout=60, check=False)


def assert_passes(result):
    assert result.returncode == 0, result.stdout + result.stderr
    assert " pass 0" not in result.stdout


@pytest.mark.parametrize("kind", ["skill", "policy", "translator"])
@pytest.mark.parametrize("language", ["javascript", "typescript"])
def test_a_new_project_passes_its_test(lab, language, kind):
    assert_passes(run(new(lab, language, kind), "npm", "test"))


@pytest.mark.parametrize("language", ["javascript", "typescript"])
def test_node_22_needs_nothing_installed(lab, language):
    assert_passes(run(new(lab, language, "policy"), NEW_NODE, "--test", path=os.devnull))


def test_a_broken_plugin_fails_at_its_line(lab):
    project = new(lab, "typescript")
    (project / "plugin.ts").write_text("type Gone = 1;\n\nexport function countWords() {\n  throw new Error();\n}\n")
    result = run(project, "node", "--test")
    assert result.returncode == 1
    assert "plugin.ts:4" in result.stdout


@pytest.mark.parametrize("node", ["node", NEW_NODE], ids=["default", "new"])
def test_the_host_has_a_stand_in(lab, node):
    project = new(lab, "typescript")
    (project / "step.ts").write_text("export enum Step { One = 1 }")
    (project / "plugin.ts").write_text(PLUGIN)
    (project / "plugin.test.js").write_text(TESTS)
    assert_passes(run(project, node, "--test"))
