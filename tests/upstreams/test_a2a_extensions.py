"""An agent whose card requires an extension."""

import pytest

from harness import Response
from peers.a2a_scripted import DONE, scripted_agent

REQUIRED, OPTIONAL = "https://example.com/billing/v1", "https://example.com/tracing/v1"
CAPABILITIES = {"extensions": [{"uri": REQUIRED, "required": True}, {"uri": OPTIONAL}]}
HEADERS = {"1.0": "A2A-Extensions", "0.3": "X-A2A-Extensions"}


def asked_for(request, version):
    return {uri.strip() for line in request.headers.get_all(HEADERS[version], []) for uri in line.split(",")}


def strict_agent(lab, version):
    done = {"task": {"id": "t1", "contextId": "c1", "status": {"state": "TASK_STATE_COMPLETED"}}}
    done["task"]["artifacts"] = [{"artifactId": "a1", "parts": [{"text": "done"}]}]
    methods = {"SendMessage": {"result": done}} if version == "1.0" else {"message/send": {"result": DONE}}
    agent = scripted_agent(lab, methods, capabilities=CAPABILITIES, protocolVersion=version)
    lenient = agent.handler

    def handle(request):
        if request.method == "POST" and REQUIRED not in asked_for(request, version):
            error = {"code": -32008, "message": "An extension is required"}
            return Response({"jsonrpc": "2.0", "id": request.json["id"], "error": error})
        return lenient(request)

    agent.handler = handle
    return agent


@pytest.mark.parametrize("version", HEADERS)
def test_the_extensions_of_the_config_are_asked_for(lab, version):
    agent = strict_agent(lab, version)
    gateway = lab.serve(f'upstreams.desk = {{ a2a = "{agent.url}", extensions = ["{REQUIRED}", "{OPTIONAL}"] }}')
    assert gateway.call("desk__chat", message="hi").text == "done"
    (sent,) = (request for request in agent.requests if request.method == "POST")
    assert asked_for(sent, version) == {REQUIRED, OPTIONAL}


def test_check_tells_of_a_required_extension_until_it_is_named(lab):
    config = f'upstreams.desk.a2a = "{strict_agent(lab, "1.0").url}"\n'

    def check(config):
        lab.write("sandgate.toml", config)
        result = lab.cli("check")
        return result.stdout + result.stderr

    report = check(config)
    assert (REQUIRED in report, "extensions" in report, OPTIONAL in report) == (True, True, False), report
    report = check(config + f'upstreams.desk.extensions = ["{REQUIRED}"]')
    assert ("desk" in report, REQUIRED in report) == (True, False), report
