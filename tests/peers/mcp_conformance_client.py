"""Sandgate as the client in one scenario of `@modelcontextprotocol/conformance`.

Usage: mcp_conformance_client.py SANDGATE URL, with the scenario in the environment. This only writes a config, runs
commands, and opens the login's URL as a browser would. Its last line is `done`, `refused` or `not supported`.
"""

import contextlib
import fcntl
import json
import os
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

SANDGATE, URL = sys.argv[1:]
SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
VERSION = os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
UNSUPPORTED = ("dpop", "jwt", "enterprise")


def config() -> str:
    settings = {"mcp": URL, "prefix": ""} | ({"mcp_version": VERSION} if VERSION >= "2026" else {})
    if SCENARIO.startswith("auth/"):
        settings["oauth.grant"] = "client_credentials" if "client-credentials" in SCENARIO else "code"
        settings |= {f"oauth.{key}": CONTEXT[key] for key in ("client_id", "client_secret") if key in CONTEXT}
    if SCENARIO == "auth/basic-cimd":
        settings["oauth.client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
    return "[upstreams.suite]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def sandgate(*args: str) -> str:
    return subprocess.run([SANDGATE, *args], stdout=subprocess.PIPE, text=True, check=True).stdout


def call(tool: str, arguments: dict | None = None, *more: str) -> None:
    sandgate("call", tool, json.dumps(arguments or {}), *more)


def tools() -> dict[str, dict]:
    return {tool["name"]: tool for tool in json.loads(sandgate("tools", "--json"))["tools"]}


def log_in() -> None:
    with subprocess.Popen([SANDGATE, "login", "suite"], stdout=subprocess.PIPE, text=True) as login:
        if (url := login.stdout.readline().strip()).startswith("http://localhost:"):
            with contextlib.suppress(urllib.error.HTTPError):
                urllib.request.urlopen(url).read()
        elif url:
            login.kill()
    if login.returncode:
        raise subprocess.CalledProcessError(login.returncode, "login")


def call_with_logins() -> None:
    """Logs in again when a call fails, as its error tells a person to."""
    log_in()
    try:
        call("test-tool")
    except subprocess.CalledProcessError:
        log_in()
        call("test-tool")


def relay(*requests: tuple[str, dict]) -> None:
    """Sends each request through `sandgate mcp`."""
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "driver", "version": "1"}}
    with subprocess.Popen([SANDGATE, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for id, (method, params) in enumerate([("initialize", hello), *requests]):
            request = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            reply = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == id)
            assert "result" in reply, reply
            if method == "initialize":
                print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin, flush=True)


def play() -> None:
    match SCENARIO:
        case "tools_call":
            call("add_numbers", {"a": 2, "b": 3})
        case "sse-retry":
            call("test_reconnection")
        case "elicitation-sep1034-client-defaults":
            call("test_client_elicitation_defaults", {}, "--answer", "{}")
        case "sep-2322-client-request-state":
            for name in ("echo_state", "no_state", "unrelated", "no_result_type"):
                call(f"test_mrtr_{name}", {}, "--answer", '{"confirmed": true}')
        case "http-standard-headers":
            relay(
                ("tools/call", {"name": "my-hyphenated-tool"}),
                ("resources/read", {"uri": "file:///path/to/file%20name.txt"}),
                ("prompts/get", {"name": "test_prompt"}),
            )
        case "http-custom-headers":
            for wanted in CONTEXT["toolCalls"]:
                # The suite's null breaks the tool's own schema, which the gateway enforces.
                call(wanted["name"], {key: value for key, value in wanted["arguments"].items() if value is not None})
        case "http-invalid-tool-headers":
            assert list(tools()) == ["valid_tool"]
            call("valid_tool", {"region": "north"})
        case "json-schema-2020-12-preservation":
            call("json_schema_echo", {"schema": tools()["json_schema_2020_12_tool"]["inputSchema"]})
        case "auth/client-credentials-basic":
            call("test-tool")
        case _ if SCENARIO.startswith("auth/"):
            call_with_logins()
        case _:
            tools()


if any(word in SCENARIO for word in UNSUPPORTED):
    print("not supported")
    sys.exit()
with open("turn.lock", "w") as turn, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    # The suite starts all its scenarios at once. They take turns, and leave the machine to the other tests.
    fcntl.flock(turn, fcntl.LOCK_EX)
    Path("sandgate.toml").write_text(config())
    try:
        play()
    except subprocess.CalledProcessError as failure:
        print("refused" if failure.returncode == 1 else failure)
        sys.exit(1)
print("done")
