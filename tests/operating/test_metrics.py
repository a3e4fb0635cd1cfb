"""`/metrics`, as Prometheus reads it."""

import os
import re
import shutil

import pytest

from harness import CACHE, eventually, say, use
from harness.metrics import samples, total

CONFIG = """
    plugins.probe = { source = "${PROBE}", limits.output = "64KiB" }
    upstreams.down.a2a = "${DOWN}"
    callers.root = { key = "root-key", admin = true }
    callers.hasty = { key = "hasty-key", requests_per_minute = 1 }
    policies = [{ source = "builtin:rules", name = 'the "house" rules', config.deny = ["probe__hog"] }]
"""


@pytest.fixture(scope="module")
def gateway(module_lab):
    """A gateway that has seen a little of everything."""
    model = module_lab.model(use("probe__echo", text="hi"), say("Done."))
    stranger = module_lab.serve(model.config("ollama") + CONFIG, DOWN=module_lab.dead_url())
    root = stranger.with_key("root-key")
    assert root.a2a.send("Go").text == "Done."
    assert root.a2a.send({}, skill="probe__hog").failed("denied")
    assert root.call("probe__flood", bytes=100_000).failed("over-limit")
    assert root.a2a.send("Which?", skill="probe__ask").state == "input-required"
    assert stranger.call("probe__echo").status == 401
    assert [stranger.with_key("hasty-key").http.get("/api/v1/me").status_code for _ in range(2)] == [200, 429]
    return root


def test_promtool_finds_no_fault(gateway, lab):
    promtool = shutil.which("promtool", path=f"{CACHE / 'prometheus/usr/bin'}{os.pathsep}{os.environ['PATH']}")
    response = gateway.http.get("/metrics")
    result = lab.run([promtool, "check", "metrics"], stdin=response.text)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
    assert response.headers["Content-Type"].startswith("text/plain")
    assert len(re.findall(r"^# TYPE sandgate_", response.text, re.MULTILINE)) == 11


@pytest.mark.parametrize(
    ("name", "labels", "value"),
    [
        ("calls_total", {"source": "probe", "outcome": "ok"}, 1),
        ("calls_total", {"source": "probe", "outcome": "denied"}, 1),
        ("calls_total", {"source": "probe", "outcome": "over-limit"}, 1),
        ("policy_verdicts_total", {"policy": r"the \"house\" rules", "verdict": "deny"}, 1),
        ("sandbox_limits_total", {"plugin": "probe", "limit": "output"}, 1),
        ("tokens_total", {"model": "scripted:test", "direction": "input"}, 20),
        ("tokens_total", {"model": "scripted:test", "direction": "output"}, 10),
        ("tasks", {"state": "input-required"}, 1),
        ("tasks_ended_total", {"state": "completed"}, 1),
        ("tasks_ended_total", {"state": "failed"}, 1),
        ("source_up", {"source": "probe", "kind": "plugin"}, 1),
        ("requests_refused_total", {}, 2),
    ],
    ids=str,
)
def test_each_metric_counts_what_happened(gateway, name, labels, value):
    eventually(lambda: total(gateway, name, **labels) >= value, 10)
    assert total(gateway, name, **labels) == value


def test_a_source_that_is_down_has_a_series_of_zero(gateway):
    assert [value for series, value in samples(gateway).items() if "source_up" in series and '"down"' in series] == [0]


def test_the_histogram_holds_each_call(gateway):
    calls = total(gateway, "calls_total", source="probe")
    assert total(gateway, "call_duration_seconds_count", source="probe") == calls
    assert total(gateway, "call_duration_seconds_bucket", source="probe", le="+Inf") == calls


def test_nothing_that_a_peer_makes_up_becomes_a_label(lab):
    model = lab.model(use("invented__tool"), say("Sorry."))
    gateway = lab.serve(model.config("ollama") + 'plugins.probe.source = "${PROBE}"')
    peer = gateway.with_headers({"X-Agent-Id": "invented"})
    peer.call("invented__tool")
    peer.call("probe__invented")
    peer.http.get("/invented")
    assert peer.a2a.send("Go", context="invented").text == "Sorry."
    assert "invented" not in gateway.http.get("/metrics").text
