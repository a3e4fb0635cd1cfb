"""The slips that a newcomer makes on the way from the README, and what each gets."""

import json

from harness import Response
from operating.reloads import rewrite


def test_the_gateway_refuses_to_be_its_own_upstream(lab):
    gateway = lab.serve("")
    port = gateway.url.rsplit(":", 1)[1]
    for host in ("127.0.0.1", "localhost"):
        assert "own address" in rewrite(gateway, f'upstreams.sandgate.mcp = "http://{host}:{port}/mcp"')
    gateway.stop()
    refused = lab.cli("serve", "--listen", f"127.0.0.1:{port}")
    assert (refused.returncode, "own address" in refused.stderr) == (2, True)
    upstream = f'upstreams.sandgate.mcp = "http://localhost:{port}/mcp"'
    for listener, is_own in (("127.0.0.1", True), ("127.0.0.2", False)):
        lab.write("sandgate.toml", f'listen = "{listener}:{port}"\n{upstream}')
        assert ("own address" in lab.cli("check").stderr) == is_own


def test_a_grant_can_be_appended_to_a_converted_server_and_check_names_the_paths_that_it_lacks(lab):
    notes, memory = lab.write("notes/a.txt", "").parent, lab.write("memory/old.json", "").parent
    script, own_file = lab.write("server/main.py", ""), lab.write("server/settings.json", "")
    args, env = ["-u", str(script), str(own_file), f"--dir={notes}"], {"FILE": str(memory / "s3cret"), "MODE": "notes"}
    server = {"command": "true", "args": args, "env": env}
    lab.write("mcp.json", json.dumps({"mcpServers": {"memory": server}}))
    converted = lab.cli("config", "convert", "--config", "mcp.json")
    assert "until it has `allow`" in converted.stderr

    def notes_with(grant):
        lab.write("sandgate.toml", f"{converted.stdout}{grant}\n")
        findings = json.loads(lab.cli("check", "--json").stdout)["findings"]
        return [finding["text"] for finding in findings if "given a path" in finding["text"]]

    [lacking] = notes_with('allow.read = ["notes"]')
    assert (f"{memory}," in lacking, "s3cret" in lacking) == (True, False)
    [lacking] = notes_with('allow.write = ["memory"]')
    assert f"{notes}," in lacking
    assert notes_with('allow.write = ["notes", "memory"]') == []


def test_check_does_not_take_a_first_argument_that_is_no_script_for_the_servers_own_code(lab):
    database = lab.write("data/notes.db", "")
    lab.write("sandgate.toml", f'upstreams.notes = {{ command = "true", args = ["{database}"], allow = {{}} }}')
    assert f"given a path at {database}," in lab.cli("check").stdout


def test_check_asks_for_no_grant_for_certificates_streams_or_a_path_that_differs_by_caller(lab):
    certificate, folders = lab.write("certs/ca.pem", ""), lab.write("data/ann/notes", "").parent.parent
    args = json.dumps(["--log=/dev/stderr", f"{folders}/{{CLIENT_AGENT_ID}}"])
    config = f'[upstreams.own]\ncommand = "true"\nargs = {args}\nenv.NODE_EXTRA_CA_CERTS = "{certificate}"\n'
    lab.write("sandgate.toml", config + 'allow.write = ["data/ann"]')
    checked = lab.cli("check").stdout
    assert ("upstream own" in checked, "given a path" in checked) == (True, False), checked


def test_a_secret_for_plugin_run_may_come_from_a_variable(lab):
    api = lab.web(lambda _: Response("fine"))
    lab.write("get.js", f'/** Gets it. */\nexport const get = async () => (await fetch("{api.url}")).text();')
    run = ("plugin", "run", "get.js", "get", "--allow-http", api.url, "--secret", f"{api.url}=X-Key: ${{API_KEY}}")
    assert "API_KEY is not set" in lab.cli(*run).stderr
    lab.write(".env", "API_KEY=from-the-file")
    assert lab.cli(*run).stdout == "fine\n"
    assert [request.headers["X-Key"] for request in api.requests] == ["from-the-file"]


def test_the_consoles_short_id_decides_a_call(lab):
    gateway = lab.serve("""
        plugins.calc.source = "builtin:calc"
        policies = [{ source = "builtin:rules", config.confirm = ["calc__*"] }]
    """)
    first, second = (gateway.call("calc__evaluate", expression=sum_).body["task"]["id"] for sum_ in ("1 + 1", "2 + 2"))
    assert lab.cli("tasks", "--server", gateway.url, "approve", first[:8]).returncode == 1
    assert lab.cli("tasks", "--server", gateway.url, "approve", first[-8:]).returncode == 0
    assert gateway.a2a.settled(first).text == "2"
    assert "waiting" in gateway.a2a.get(second)["metadata"]
