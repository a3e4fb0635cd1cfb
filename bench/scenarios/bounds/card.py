"""The CPU time of an agent card that lists many tools."""

import json

from harness import Gateway, Lab, Response

from ... import gateways, usage
from ...calls import WrongReply
from ...options import Options
from ...report import number
from ...results import Verdict
from .finding import Finding

CARD = "/.well-known/agent-card.json"


def _description(names: list[str]) -> dict[str, object]:
    def path(name: str) -> dict[str, object]:
        parameters = [
            {"name": field, "in": "query", "description": f"The {field} of the records.", "schema": {"type": "string"}}
            for field in ("owner", "state", "label")
        ]
        summary = f"Lists the records of {name}, newest first, that have the given owner, state and label."
        responses = {"200": {"description": "The records."}}
        return {"get": {"operationId": name, "summary": summary, "parameters": parameters, "responses": responses}}

    paths = {f"/{name}": path(name) for name in names}
    return {"openapi": "3.1.0", "info": {"title": "Records", "version": "1"}, "paths": paths}


def _get(gateway: Gateway, tools: set[str]) -> tuple[float, int]:
    """Returns the milliseconds of CPU, and the bytes of the card."""
    pid = gateways.pid(gateway)
    usage.wait_until_quiet(pid)
    before = usage.cpu_seconds(pid)
    response = gateway.http.get(CARD)
    usage.wait_until_quiet(pid)
    millis = (usage.cpu_seconds(pid) - before) * 1e3
    if response.status_code != 200 or tools - {skill["id"] for skill in response.json()["skills"]}:
        raise WrongReply(
            f"the card should have {len(tools)} tools, but is {response.status_code} {response.text[:500]}"
        )
    return millis, len(response.content)


def card(lab: Lab, options: Options) -> Finding:
    count, requests = options.size((5000, 10), brief=(20, 1))
    names = [f"list{number}" for number in range(count)]
    file, site = lab.write("records.json", json.dumps(_description(names)).encode()), lab.web(lambda _: Response({}))
    gateway = gateways.serve(lab, f'upstreams.records = {{ openapi = "{file}", base_url = "{site.url}" }}\n')
    tools = {f"records__{name}" for name in names}
    first, size = _get(gateway, tools)
    later = [_get(gateway, tools)[0] for _ in range(requests)]
    verdict = Verdict(f"CPU time for a card of {count:,} tools, after the first", "", later, "under", 20, "ms")
    return Finding([verdict], {f"A card of {count:,} tools": f"{size / 1e6:.2f} MB; the first took {number(first)} ms"})
