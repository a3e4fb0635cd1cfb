"""Each limit in the config reaches its component. `host/sandbox/src/tests/` tests how the sandbox enforces its own."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import CACHE, eventually, use


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve("""
        [plugins.tight]
        source = "${PROBE}"
        limits = { memory = "16MiB", cpu = "300ms", output = "64KiB", calls = 3 }
        allow.tools = ["tight__*"]

        [plugins.brief]
        source = "${PROBE}"
        limits.time = "1s"

        [plugins.roomy]
        source = "${PROBE}"
        limits.cpu = "10m"
        allow.tools = ["roomy__*"]
    """)


def nested(plugin, depth):
    """The arguments of `call` that reach `echo` through `depth` further calls."""
    if depth == 1:
        return {"name": f"{plugin}__echo", "arguments": {"text": "bottom"}}
    return {"name": f"{plugin}__call", "arguments": nested(plugin, depth - 1)}


@pytest.mark.parametrize(
    ("plugin", "tool", "arguments", "kind", "word"),
    [
        ("tight", "spin", {}, "timeout", "limits.cpu"),
        ("tight", "hog", {}, "over-limit", "limits.memory"),
        ("tight", "flood", {"bytes": 100_000}, "over-limit", "limits.output"),
        ("tight", "stream", {"pieces": ["x" * 30_000] * 3}, "over-limit", "limits.output"),
        ("brief", "sleep", {"millis": 600_000}, "timeout", "limits.time"),
        ("brief", "wasi_sleep", {"millis": 600_000}, "timeout", "limits.time"),
    ],
)
def test_the_error_names_the_limit_and_the_next_call_works(gateway, plugin, tool, arguments, kind, word):
    assert gateway.call(f"{plugin}__{tool}", **arguments).failed(kind, word)
    assert gateway.call(f"{plugin}__echo", text="alive").text == "alive"


def test_fan_out_is_limited(gateway):
    echo = {"name": "tight__echo", "arguments": {"text": "ok"}}
    assert gateway.call("tight__call_all", calls=[echo] * 3).data == ["ok"] * 3
    assert "limits.calls" in str(gateway.call("tight__call_all", calls=[echo] * 4).body)


def test_depth_is_limited(gateway):
    assert gateway.call("roomy__call", **nested("roomy", 5)).text == "bottom"
    assert gateway.call("roomy__call", **nested("roomy", 10)).failed("over-limit", "8")


def test_a_long_guest_computes_on_a_thread_of_its_own_and_stops_when_it_is_canceled(lab):
    gateway = lab.serve('plugins.probe = { source = "${PROBE}", limits.cpu = "10m" }')

    def running_guests():
        stats = (path.read_text() for path in Path(f"/proc/{gateway.process.popen.pid}/task").glob("*/stat"))
        return sum("(guest) R" in stat for stat in stats)

    task = gateway.a2a.start({}, skill="probe__spin")
    eventually(running_guests)
    assert gateway.a2a.cancel(task["id"]).state == "canceled"
    eventually(lambda: not running_guests())


def test_nested_skills_do_not_deadlock_a_full_pool(lab):
    gateway = lab.serve("""
        sandbox.instances = 2
        plugins.probe = { source = "${PROBE}", allow.tools = ["probe__*"] }
    """)
    slow_then_deep = [
        {"name": "probe__wasi_sleep", "arguments": {"millis": 100}},
        {"name": "probe__call", "arguments": nested("probe", 3)},
    ]
    with ThreadPoolExecutor(10) as callers:
        replies = callers.map(lambda _: gateway.call("probe__call_all", calls=slow_then_deep), range(10))
    assert [reply.data[1] for reply in replies] == ["bottom"] * 10

    # More nested calls than the reserve holds: the rest fail at once rather than wait for their own parent.
    sleep = {"name": "probe__wasi_sleep", "arguments": {"millis": 1500}}
    results = gateway.call("probe__call_all", calls=[{"name": "probe__call", "arguments": sleep}] * 12)
    refused = [result for result in results.data if result.startswith("ERROR")]
    assert 0 < len(refused) < 12
    assert all("sandbox.instances" in result for result in refused)


def test_cancelling_a_task_frees_its_instance(lab):
    gateway = lab.serve("""
        sandbox.instances = 1
        plugins.probe = { source = "${PROBE}", limits = { cpu = "10m", time = "10m" } }
    """)
    for tool, arguments in [("spin", {}), ("wasi_sleep", {"millis": 600_000})]:
        task = gateway.a2a.start(arguments, skill=f"probe__{tool}")
        assert gateway.a2a.cancel(task["id"]).state == "canceled"
        assert gateway.call("probe__echo", text="free").text == "free"


def test_a_component_is_pinned_by_its_digest(lab):
    digest = hashlib.sha256((CACHE / "guests" / "probe.wasm").read_bytes()).hexdigest()
    config = """
        plugins.right = { source = "${PROBE}", sha256 = "${RIGHT}" }
        plugins.wrong = { source = "${PROBE}", sha256 = "${WRONG}" }
    """
    gateway = lab.serve(config, RIGHT=digest, WRONG="0" * 64)
    assert gateway.call("right__echo", text="same").text == "same"
    assert "wrong__echo" not in gateway.tools()
    assert "sha256" in gateway.sources()["wrong"]["error"]


def test_the_compile_cache_is_reused_and_survives_damage(lab):
    lab.write("sandgate.toml", 'sandbox.cache = "compiled"\nplugins.probe.source = "${PROBE}"')

    def call_and_list_cache():
        assert lab.cli("call", "probe__echo", '{"text": "hi"}').stdout.strip() == "hi"
        return {file: file.stat().st_ino for file in (lab.directory / "compiled").rglob("*") if file.is_file()}

    compiled = call_and_list_cache()
    assert compiled
    assert call_and_list_cache() == compiled

    largest = max(compiled, key=lambda file: file.stat().st_size)
    whole = largest.read_bytes()
    largest.write_bytes(whole[: len(whole) // 2])
    call_and_list_cache()
    assert largest.stat().st_size == len(whole)


def test_a_loop_that_the_host_runs_counts_against_the_call_limit(lab):
    model = lab.model(*[use("probe__count")] * 20)
    plugin = 'plugins.probe = { source = "${PROBE}", limits.calls = 3, allow = { llm = true, tools = ["*"] } }'
    gateway = lab.serve(model.config() + plugin)
    assert gateway.call("probe__run", text="Go", tools=["probe__count"]).failed("over-limit", "limits.calls")
    assert len(model.seen) <= 3
