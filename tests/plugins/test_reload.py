"""A running gateway takes up a changed config or component, and loses no call."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import Gateway, Response, eventually, sandgate
from harness.a2a import sse_data
from harness.guests import PROBE, build_plain, custom_section


def replace(lab, name, content):
    """Writes as editors and deployments do, so that no reader sees half a file."""
    lab.write(f"{name}.new", content).replace(lab.directory / name)


def probe(version=1, more=""):
    return f'[plugins.probe]\nsource = "probe.wasm"\nconfig.version = {version}\n{more}'


def serve(lab, config, **env):
    lab.write("probe.wasm", PROBE.read_bytes())
    return lab.serve(config, **env)


def version(gateway):
    return gateway.call("probe__whoami").data["config"]["version"]


def test_twenty_reloads_under_load_lose_no_call(lab):
    gateway = serve(lab, probe(0))
    done = threading.Event()

    def load(call):
        seen = []
        while not done.is_set():
            seen.append(call().data["config"]["version"])
        return seen

    def over_rest():
        return gateway.call("probe__whoami")

    def over_a2a():
        return gateway.a2a.send("{}", skill="probe__whoami")

    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, call) for call in (over_rest, over_rest, over_a2a)]
        try:
            for number in range(1, 21):
                if number % 10 == 0:
                    replace(lab, "probe.wasm", PROBE.read_bytes() + custom_section("note", bytes([number])))
                replace(lab, "sandgate.toml", probe(number))
                eventually(lambda wanted=number: version(gateway) == wanted, timeout=90)
        finally:
            done.set()
    for seen in (each.result() for each in loads):
        assert seen == sorted(seen)
        assert len(set(seen)) > 1
    assert "Reload failed" not in gateway.log


def test_a_call_in_flight_ends_on_the_old_component(lab):
    release = threading.Event()
    slow = lab.web(lambda request: Response("late" if release.wait(90) else "never released"))
    gateway = serve(lab, probe(more=f'allow.http = ["{slow.url}"]'))
    task = gateway.a2a.start({"url": slow.url}, skill="probe__http")
    eventually(lambda: slow.requests)

    replace(lab, "probe.wasm", build_plain().read_bytes())
    eventually(lambda: "probe__shout" in gateway.tools())
    assert "probe__http" not in gateway.tools()
    release.set()
    assert gateway.a2a.settled(task["id"]).data["body"] == "late"


def test_sighup_reloads_what_no_watcher_sees(lab):
    component = [PROBE.read_bytes()]
    site = lab.web(lambda request: Response(component[-1]))
    gateway = lab.serve(f'plugins.remote.source = "{site.url}/latest.wasm"')
    assert "remote__echo" in gateway.tools()
    component.append(build_plain().read_bytes())
    gateway.process.popen.send_signal(signal.SIGHUP)
    eventually(lambda: "Reloaded" in gateway.log)
    assert eventually(lambda: "remote__shout" in gateway.tools())


def test_a_broken_config_leaves_the_old_one_serving(lab):
    gateway = serve(lab, probe(1))
    replace(lab, "sandgate.toml", probe(2, "alow.kv = true"))
    eventually(lambda: "Reload failed" in gateway.log)
    assert "alow" in gateway.log
    assert version(gateway) == 1
    replace(lab, "sandgate.toml", probe(3))
    assert eventually(lambda: version(gateway) == 3)


def test_a_broken_component_leaves_the_old_one_serving(lab):
    gateway = serve(lab, probe(1))
    replace(lab, "probe.wasm", PROBE.read_bytes()[:1000])
    eventually(lambda: "Reload failed" in gateway.log)
    assert "probe" in gateway.log.partition("Reload failed")[2]
    assert version(gateway) == 1


def test_a_withdrawn_grant_and_a_removed_plugin_are_gone(lab):
    gateway = serve(lab, probe(1, "allow.kv = true"))
    assert gateway.call("probe__kv", op="get", key="a").status == 200
    replace(lab, "sandgate.toml", probe(2))
    eventually(lambda: version(gateway) == 2)
    assert gateway.call("probe__kv", op="get", key="a").failed("denied")
    replace(lab, "sandgate.toml", 'plugins.calc.source = "builtin:calc"')
    assert eventually(lambda: list(gateway.tools()) == ["calc__evaluate"])


def test_an_mcp_client_hears_that_the_list_changed(lab):
    gateway = serve(lab, probe(1))
    headers = {"Accept": "application/json, text/event-stream"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    headers["Mcp-Session-Id"] = gateway.http.post("/mcp", json=request, headers=headers).headers["Mcp-Session-Id"]
    gateway.http.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"}, headers=headers)

    with gateway.http.stream("GET", "/mcp", headers=headers) as stream:
        replace(lab, "sandgate.toml", probe(1, '[plugins.calc]\nsource = "builtin:calc"'))
        events = sse_data(line for line in stream.iter_lines() if line.strip() != "data:")
        assert next(events)["method"] == "notifications/tools/list_changed"


def test_the_rest_serves_while_a_component_loads(lab):
    release = threading.Event()
    site = lab.web(lambda request: Response(PROBE.read_bytes() if release.wait(90) else b""))
    lab.write("sandgate.toml", f'plugins.calc.source = "builtin:calc"\nplugins.late.source = "{site.url}/late.wasm"')
    gateway = Gateway(lab.spawn("sandgate", [sandgate(), "serve", "--listen", "127.0.0.1:0"]), lab.directory)
    lab.callback(gateway.http.close)

    eventually(lambda: "calc__evaluate" in gateway.tools())
    assert gateway.call("calc__evaluate", expression="6 * 7").text == "42"
    assert gateway.http.get("/readyz").status_code == 503
    release.set()
    gateway.wait_until_ready()
    assert gateway.call("late__echo", text="hi").text == "hi"
