"""OpenTelemetry traces, as a collector receives them."""

import secrets
from dataclasses import dataclass

import mcp
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from harness import Lab, Response, WebServer, eventually, say, use

CALLERS_SPAN = "00f067aa0ba902b7"
CALC = 'store = "memory"\nplugins.calc.source = "builtin:calc"'


@dataclass
class Span:
    service: str
    name: str
    trace: str
    id: str
    parent: str
    attributes: dict
    failed: bool


def attributes(pairs) -> dict:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


class Collector(WebServer):
    def __init__(self):
        super().__init__(lambda _: Response(headers={"Content-Type": "application/x-protobuf"}))

    def env(self, service: str) -> dict:
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url, "OTEL_SERVICE_NAME": service, "OTEL_BSP_SCHEDULE_DELAY": 50}

    def spans(self) -> list[Span]:
        return [
            Span(
                attributes(batch.resource.attributes)["service.name"],
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                attributes(span.attributes),
                span.status.code == Status.STATUS_CODE_ERROR,
            )
            for request in self.requests
            for batch in ExportTraceServiceRequest.FromString(request.body).resource_spans
            for scope in batch.scope_spans
            for span in scope.spans
        ]

    def lineage(self, trace: str, service: str, name: str) -> list[Span]:
        """Waits for that span and each of its ancestors, and gives them from the caller's child down."""

        def whole():
            spans = {span.id: span for span in self.spans() if span.trace == trace}
            line = [span for span in spans.values() if (span.service, span.name) == (service, name)][:1]
            while line and line[0].parent in spans:
                line.insert(0, spans[line[0].parent])
            return line if line and line[0].parent == CALLERS_SPAN else None

        return eventually(whole)


def traceparent(trace: str, flags: str = "01") -> dict:
    return {"traceparent": f"00-{trace}-{CALLERS_SPAN}-{flags}"}


def steps(lineage: list[Span]) -> list[str]:
    """The spans that the conventions name, without those of HTTP."""
    named = ("invoke_agent ", "execute_tool ", "tools/call ", "chat ", "policy ")
    return [f"{span.service}: {span.name}" for span in lineage if span.name.startswith(named)]


@pytest.fixture
def trace():
    return secrets.token_hex(16)


@pytest.fixture(scope="module")
def collector(module_lab):
    return module_lab.enter_context(Collector())


@pytest.fixture(scope="module")
def site(module_lab):
    return module_lab.web(lambda _: Response("hello"))


@pytest.fixture(scope="module")
def front(module_lab, collector, model, site):
    back_lab = module_lab.enter_context(Lab(module_lab.directory / "back"))
    back = back_lab.serve(CALC + '\nagent.id = "clerk"', **collector.env("back"))
    module_lab.write("api.json", '{"openapi": "3.1.0", "paths": {"/me": {"get": {"operationId": "me"}}}}')
    config = """
        agent.id = "office"
        upstreams.by_mcp.mcp = "${BACK}/mcp"
        upstreams.by_a2a.a2a = "${BACK}"
        upstreams.api = { openapi = "api.json", base_url = "${SITE}" }
        plugins.probe = { source = "${PROBE}", allow = { http = ["${SITE}"], tools = ["probe__echo"] } }
        policies = [{ source = "builtin:rules", tools = ["probe__*"] }]
    """
    return module_lab.serve(model.config("ollama") + config, BACK=back.url, SITE=site.url, **collector.env("front"))


@pytest.mark.parametrize(
    ("tool", "argument", "arrival"),
    [
        ("by_mcp__calc__evaluate", "expression", "tools/call calc__evaluate"),
        ("by_a2a__calc__evaluate", "expression", "invoke_agent clerk"),
    ],
    ids=["MCP", "A2A"],
)
def test_a_call_through_two_gateways_is_one_trace(front, collector, model, trace, tool, argument, arrival):
    model.script(use(tool, **{argument: "6 * 7"}), lambda request: say(request.results[-1]))
    assert "42" in front.with_headers(traceparent(trace)).a2a.send("Go").text
    assert steps(collector.lineage(trace, "back", "execute_tool calc__evaluate")) == [
        "front: invoke_agent office",
        f"front: execute_tool {tool}",
        f"back: {arrival}",
        "back: execute_tool calc__evaluate",
    ]


def test_spans_follow_the_genai_conventions_and_hold_no_content(front, collector, model, trace):
    model.script(use("probe__echo", text="argument-s3cret"), say("answer-s3cret"))
    task = front.with_headers(traceparent(trace)).a2a.send("prompt-s3cret")
    *_, agent, chat = collector.lineage(trace, "front", "chat test")
    *_, tool, _ = collector.lineage(trace, "front", "policy rules")
    assert agent.attributes["gen_ai.operation.name"] == "invoke_agent"
    assert agent.attributes["gen_ai.conversation.id"] == task["contextId"]
    assert chat.attributes["gen_ai.operation.name"] == "chat"
    assert (chat.attributes["gen_ai.usage.input_tokens"], chat.attributes["gen_ai.usage.output_tokens"]) == (10, 5)
    assert tool.attributes["gen_ai.tool.name"] == "probe__echo"
    assert not any(b"s3cret" in request.body for request in collector.requests)


def test_a_failed_call_is_a_span_with_an_error(front, collector, trace):
    front.with_headers(traceparent(trace)).call("probe__trap")
    span = collector.lineage(trace, "front", "execute_tool probe__trap")[-1]
    assert (span.failed, span.attributes["error.type"]) == (True, "failed")


@pytest.mark.parametrize("tool", ["probe__http", "probe__wasi_http", "api__me"])
def test_a_plugins_http_and_a_rest_call_carry_the_trace(front, collector, site, trace, tool):
    arguments = {"url": f"{site.url}/page"} if "probe" in tool else {}
    assert front.with_headers(traceparent(trace)).call(tool, **arguments).status == 200
    sender = collector.lineage(trace, "front", f"execute_tool {tool}")[-1]
    assert site.requests[-1].headers.get_all("traceparent") == [f"00-{trace}-{sender.id}-01"]


@pytest.mark.anyio
async def test_an_mcp_client_gives_its_trace_in_meta(front, collector, trace):
    async with mcp.Client(f"{front.url}/mcp") as client:
        await client.call_tool("probe__echo", {"text": "hi"}, meta=traceparent(trace))
    *_, request, _ = collector.lineage(trace, "front", "execute_tool probe__echo")
    assert (request.name, request.attributes["mcp.method.name"]) == ("tools/call probe__echo", "tools/call")


def test_a_trace_that_is_not_sampled_is_passed_on_but_not_exported(front, collector, site, trace):
    front.with_headers(traceparent(trace, "00")).call("api__me")
    _, passed_on, _, flags = site.requests[-1].headers["traceparent"].split("-")
    later = secrets.token_hex(16)
    front.with_headers(traceparent(later)).call("api__me")
    collector.lineage(later, "front", "execute_tool api__me")
    assert (passed_on, flags) == (trace, "00")
    assert trace not in {span.trace for span in collector.spans()}


def test_a_malformed_traceparent_starts_a_new_trace(front, site):
    assert front.with_headers({"traceparent": "00-xyz"}).call("api__me").text == "hello"
    assert [len(field) for field in site.requests[-1].headers["traceparent"].split("-")] == [2, 32, 16, 2]


def test_json_goes_to_the_exact_endpoint_with_its_headers_and_is_flushed_at_exit(lab):
    collector = lab.web(lambda _: Response({}))
    gateway = lab.serve(
        CALC,
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{collector.url}/spans",
        OTEL_EXPORTER_OTLP_PROTOCOL="http/json",
        OTEL_EXPORTER_OTLP_HEADERS="x-team=blue",
        OTEL_BSP_SCHEDULE_DELAY=600_000,
    )
    gateway.call("calc__evaluate", expression="1")
    assert gateway.stop() == 0
    (request,) = collector.requests
    (batch,) = request.json["resourceSpans"]
    assert (request.path, request.headers["x-team"]) == ("/spans", "blue")
    assert {"key": "service.name", "value": {"stringValue": "sandgate"}} in batch["resource"]["attributes"]
    assert "execute_tool calc__evaluate" in [span["name"] for scope in batch["scopeSpans"] for span in scope["spans"]]


@pytest.mark.parametrize(
    "off", [{"OTEL_SDK_DISABLED": "true"}, {"OTEL_TRACES_SAMPLER": "always_off"}], ids=lambda fields: next(iter(fields))
)
def test_tracing_can_be_turned_off(lab, off):
    collector = lab.enter_context(Collector())
    gateway = lab.serve(CALC, **collector.env("quiet"), **off)
    gateway.call("calc__evaluate", expression="1")
    gateway.stop()
    assert collector.requests == []


def test_a_collector_that_is_down_holds_up_no_call(lab):
    gateway = lab.serve(CALC, OTEL_EXPORTER_OTLP_ENDPOINT=lab.dead_url(), OTEL_BSP_SCHEDULE_DELAY=1)
    assert [gateway.call("calc__evaluate", expression="6 * 7").text for _ in range(3)] == ["42"] * 3
    assert gateway.stop() == 0
