"""MCP servers that misbehave in the ways that real ones do."""

import json
import subprocess

import pytest

from harness import Response, eventually
from harness.web import event

FAULTY = 'upstreams.my__server = { command = "${PYTHON}", args = ["${PEERS}/mcp_faulty.py"], timeout = "3s" }\n'


@pytest.fixture(scope="module")
def gateway(module_lab):
    """The server prints a banner on stdout, and lists its tools in three pages."""
    config = """
        upstreams.endless = { command = "${PYTHON}", args = ["${PEERS}/mcp_faulty.py", "endless"] }
        policies = [{ source = "builtin:rules", config.hide = ["*_secret"] }]
    """
    return module_lab.serve(FAULTY + config)


@pytest.mark.parametrize("source", ["my__server", "endless"])
def test_each_tool_is_listed_once_even_if_a_cursor_repeats(gateway, source):
    names = [tool["name"] for tool in gateway.get("/api/v1/tools")["tools"]]
    assert sum(name.startswith(source) and not name.endswith("new") for name in names) == 11


def test_a_banner_is_logged_and_a_repeated_cursor_is_warned_of(gateway):
    lines = gateway.log.splitlines()
    assert any("Server ready" in line and "my__server" in line for line in lines)
    assert any("WARN" in line and "endless" in line and "cursor" in line for line in lines)


def test_names_are_never_split(gateway):
    assert gateway.call("my__server__two__parts").text == "ran two__parts"


def test_the_servers_own_requests_are_answered_during_a_call(gateway):
    ping, roots = json.loads(gateway.call("my__server__ping").text)
    assert ping["result"] == {}
    assert roots["result"] == {"roots": []}


def test_new_tools_appear_through_the_policies(gateway):
    gateway.call("my__server__grow")
    eventually(lambda: "my__server__new" in gateway.tools())
    assert "my__server__new_secret" not in gateway.tools()


def test_a_line_of_two_mebibytes_passes(gateway):
    text = gateway.call("my__server__large").text
    assert (len(text), set(text)) == (2**20, {"é"})


def test_structured_content_alone_is_kept(gateway):
    assert gateway.call("my__server__data").data == {"answer": 42}


def test_a_crash_fails_the_call_with_its_stderr_and_the_server_restarts(lab):
    gateway = lab.serve(FAULTY)
    detail = gateway.call("my__server__crash").body["detail"]
    assert "my__server" in detail
    assert "the disk is on fire" in detail
    eventually(lambda: gateway.call("my__server__data").status == 200)
    assert (lab.directory / "calls.log").read_text().split() == ["crash", "data"]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def test_a_stuck_server_times_out_and_leaves_no_process_behind(lab):
    gateway = lab.serve(FAULTY)
    server_and_its_child = json.loads(gateway.call("my__server__pids").text)
    assert all(map(is_running, server_and_its_child))
    assert gateway.call("my__server__hang").failed("timeout", "my__server")
    assert gateway.stop() == 0
    eventually(lambda: not any(map(is_running, server_and_its_child)))


def test_a_reload_that_drops_a_server_leaves_no_process_behind(lab):
    gateway = lab.serve(FAULTY)
    server_and_its_child = json.loads(gateway.call("my__server__pids").text)
    lab.write("sandgate.toml", 'agent.name = "Alone"')
    eventually(lambda: "Reloaded" in gateway.log)
    eventually(lambda: not any(map(is_running, server_and_its_child)))


def test_a_server_that_is_down_does_not_keep_the_others_from_serving(lab):
    gateway = lab.serve(FAULTY + f'upstreams.down.mcp = "{lab.dead_url()}/mcp"')
    assert gateway.call("my__server__data").data == {"answer": 42}
    assert not gateway.sources()["down"]["ready"]


class Forgetful:
    """Streamable HTTP with sessions that it can forget, and with noise in its streams."""

    def __init__(self, notification_status):
        self.notification_status = notification_status
        self.session = 1

    def __call__(self, request):
        if request.method != "POST":
            return Response(status=405)
        message = request.json
        if request.headers["Mcp-Session-Id"] not in (None, str(self.session)):
            return Response("No such session", 404)
        if "id" not in message:
            return Response(status=self.notification_status)
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "forgetful", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "session", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": str(self.session)}]},
        }
        if message["method"] not in results:
            return Response({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "Unknown"}})
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}
        response = Response.events([": hello\n\n", "id: 0\ndata:\n\n", event(reply, "message")])
        response.headers["Mcp-Session-Id"] = str(self.session)
        return response


@pytest.mark.parametrize("notification_status", [200, 202, 204])
def test_a_forgotten_session_is_replaced_within_the_call(lab, notification_status):
    server = Forgetful(notification_status)
    gateway = lab.serve(f'upstreams.old.mcp = "{lab.web(server).url}/mcp"')
    assert gateway.call("old__session").text == "1"
    server.session = 2
    assert gateway.call("old__session").text == "2"


def offering(tool, settings=""):
    return f'[upstreams.odd]\ncommand = "${{PYTHON}}"\nargs = ["${{PEERS}}/mcp_faulty.py", "{tool}"]\n{settings}'


def test_one_absurd_name_does_not_take_the_other_tools_down(lab):
    gateway = lab.serve('policies = [{ source = "builtin:rules", config.hide = ["*crash"] }]\n' + offering("n" * 300))
    assert gateway.call("odd__data").data == {"answer": 42}


def test_a_server_with_no_prefix_cannot_take_another_sources_name(lab):
    gateway = lab.serve('plugins.p.source = "${PROBE}"\n' + offering("p__echo", 'prefix = ""'))
    assert gateway.call("p__echo", text="from the plugin").text == "from the plugin"


def test_a_secret_in_the_environment_stays_out_of_errors_and_the_log(lab):
    gateway = lab.serve(offering("leak", 'env.TOKEN = "${TOKEN}"'), TOKEN="tok-4f9a8b7c6d5e")
    reply = gateway.call("odd__leak")
    assert reply.failed("failed", "bad token")
    gateway.stop()
    assert "tok-4f9a8b7c6d5e" not in str(reply.body) + gateway.log


def test_a_crash_is_noticed_though_a_child_holds_the_servers_stdout(lab):
    gateway = lab.serve(FAULTY)
    gateway.call("my__server__pids")
    assert "the disk is on fire" in gateway.call("my__server__crash").body["detail"]
    assert eventually(lambda: gateway.call("my__server__data").status == 200)
