"""The benchmark still runs, and fails when a reply is wrong. Nothing here asserts how fast anything is."""

import itertools
import json
import statistics
from importlib import import_module
from unittest.mock import Mock

import pytest

from harness import ROOT, Response, sandgate
from harness.guests import run_toolchain

from .publishing import published

# The others need a release build's speed, an installed crate, ContextForge, or minutes of compiling.
SCENARIOS = ["rest", "mcp", "a2a", "policy", "stdio", "floor", "store", "spin", "streams", "message", "turns"]
SCENARIOS += ["confinement"]


def arguments(lab, *chosen):
    return [ROOT / "bench" / "run", "--brief", "--results", lab.directory, *chosen]


def saved(lab, scenario):
    return json.loads((lab.directory / f"{scenario}.json").read_text())


def test_a_brief_run_gives_every_figure(lab):
    chosen = arguments(lab, "--contenders", "axum,rmcp,a2a-sdk", *SCENARIOS)
    # Not `lab.run`, which would not wait for the skill to be built.
    printed = run_toolchain(["env", f"SANDGATE_BIN={sandgate()}", *chosen], lab.directory)

    for scenario in SCENARIOS:
        result = saved(lab, scenario)
        assert result["series"] or result["tables"], scenario
        for verdict in result["verdicts"]:
            assert f"| {verdict['work']} | {verdict['beside']} | " in printed
        for series in result["series"]:
            [figures] = series["rounds"]
            assert len(figures) == 6
            assert all(value > 0 for value in figures.values()), (series["name"], figures)
            assert f"| {series['name']} | " in printed
    [verdict], (ours, axum) = saved(lab, "rest")["verdicts"], saved(lab, "rest")["series"]
    ours, axum = (series["rounds"][0]["calls"] / series["rounds"][0]["seconds"] for series in (ours, axum))
    assert (verdict["values"], verdict["target"]) == ([pytest.approx(ours / axum)], 0.5)


def test_programs_and_scripts_give_every_figure_and_are_published_alone(lab, monkeypatch):
    run_toolchain(["env", f"SANDGATE_BIN={sandgate()}", *arguments(lab, "programs", "scripts")], lab.directory)
    short, full = published(lab, monkeypatch, lab.directory, "programs", "scripts")

    for scenario in ("programs", "scripts"):
        verdicts = saved(lab, scenario)["verdicts"]
        assert len(verdicts) == 6
        for verdict in verdicts:
            assert min(verdict["values"]) > 0
            assert f"| {verdict['work']} | " in short[scenario]
            assert f"| {verdict['work']} | " in full[scenario]


@pytest.mark.parametrize(("scenario", "count"), [("bounds", 10), ("postgres", 6)])
def test_bounds_and_postgres_give_every_figure_and_are_published_alone(lab, monkeypatch, scenario, count):
    run_toolchain(["env", f"SANDGATE_BIN={sandgate()}", *arguments(lab, scenario)], lab.directory)
    _, full = published(lab, monkeypatch, lab.directory, scenario)

    verdicts, section = saved(lab, scenario)["verdicts"], full[scenario]
    assert len(verdicts) == count
    for verdict in verdicts:
        # At these sizes, a rise in memory is the allocator's chance.
        assert min(verdict["values"]) > 0 or "memory" in verdict["work"].lower(), verdict
        assert f"| {verdict['work']} | " in section
    assert scenario != "postgres" or "fsync on" in section


def test_a_call_is_counted_under_valgrind(lab):
    run_toolchain(["env", f"SANDGATE_BIN={sandgate()}", *arguments(lab, "counts")], lab.directory)

    counted = {verdict["unit"]: verdict["values"] for verdict in saved(lab, "counts")["verdicts"]}
    [instructions], [allocations] = counted["thousand instructions"], counted["allocations"]
    assert instructions * 1000 > allocations >= 1


def test_several_runs_give_the_median_of_each_and_the_rounds_of_all(lab):
    chosen = arguments(lab, "--contenders", "", "--runs", "2", "--rounds", "2", "spin")
    run_toolchain(["env", f"SANDGATE_BIN={sandgate()}", *chosen], lab.directory)

    result = saved(lab, "spin")
    busy, idle = ([one["p99_ms"] for one in series["rounds"]] for series in result["series"])
    extra = [ours - theirs for ours, theirs in zip(busy, idle, strict=True)]
    [verdict] = result["verdicts"]
    assert len(extra) == 4
    assert verdict["values"] == pytest.approx([statistics.median(extra[:2]), statistics.median(extra[2:])])
    assert "in each of 2 runs" in result["conditions"]["Rounds"]


def test_a_task_fails_if_the_model_is_shown_something_else(lab, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    calls, options, programs = (import_module(f"bench.{name}") for name in ("calls", "options", "scenarios.programs"))
    monkeypatch.setattr("bench.github.server.TAG", "v0.0.1")

    with pytest.raises(calls.WrongReply, match=r"(?s)latest release.*v0\.0\.1"):
        programs.programs(lab, options.Options(1, 1, 1, (), None, brief=True))


@pytest.mark.parametrize(
    ("scenario", "peer"), [("mcp", "fastmcp"), ("proxy", "fastmcp"), ("proxy", "contextforge"), ("proxy", "mcp-proxy")]
)
def test_a_peer_is_installed_before_a_session_can_expire(lab, monkeypatch, scenario, peer):
    monkeypatch.syspath_prepend(ROOT)
    install, scenarios, options = (import_module(f"bench.{name}") for name in ("install", "scenarios", "options"))
    monkeypatch.setattr(install, "venv", Mock(side_effect=InterruptedError))
    monkeypatch.setattr(install, "crate", Mock(side_effect=InterruptedError))
    monkeypatch.setattr("bench.gateways.serve", Mock(side_effect=AssertionError("a gateway was started first")))

    with pytest.raises(InterruptedError):
        scenarios.ALL[scenario](lab, options.Options(1, 1, 1, (peer,), None, brief=False))


def run_beside(lab, texts):
    """Benchmarks an MCP server whose tool gives these texts. Returns the run, and the id of each call."""

    def answer(request):
        result = {"content": [{"type": "text", "text": next(texts)}]}
        return Response({"jsonrpc": "2.0", "id": request.json["id"], "result": result})

    server = lab.web(answer)
    other = ["--mcp-url", f"{server.url}/mcp", "--mcp-revision", "2026-07-28", "--mcp-tool", "greet"]
    other += ["--mcp-arguments", '{"name": "100%"}', "--mcp-text", "Hello"]
    run = lab.run(arguments(lab, "--contenders", "", "mcp", *other), SANDGATE_BIN=sandgate())
    return run, [request.json for request in server.requests if request.body]


def test_any_mcp_server_can_be_a_contender(lab):
    run, calls = run_beside(lab, itertools.repeat("Hello"))

    assert run.returncode == 0, run.stderr
    assert "| `greet` on your server | " in run.stdout
    assert len({call["id"] for call in calls}) == len(calls) > 1
    assert all(call["params"]["arguments"] == {"name": "100%"} for call in calls)


@pytest.mark.parametrize(("right", "complaint"), [(0, "should give"), (1, "wrong replies")])
def test_a_wrong_reply_fails_the_run_before_or_under_load(lab, right, complaint):
    run, _ = run_beside(lab, itertools.chain(["Hello"] * right, itertools.repeat("Goodbye")))

    assert run.returncode == 1
    assert complaint in run.stderr
    assert "Goodbye" in run.stderr
    assert not (lab.directory / "mcp.json").exists()
