"""The tools, resources and prompts that `@modelcontextprotocol/conformance` expects of a server."""

import itertools
import json
import time

from peers.mcp_wire import ROOTS, McpError, McpServer, form, sample, text

IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
NAME = form("What is your name?", name="string")
CONFIRM = form("Are you sure?", confirm="boolean")
DEFAULTS = {
    "name": {"type": "string", "default": "John Doe"},
    "age": {"type": "integer", "default": 30},
    "score": {"type": "number", "default": 95.5},
    "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    "verified": {"type": "boolean", "default": True},
}
OPTIONS = {"type": "string", "enum": ["option1", "option2", "option3"]}
TITLED = [{"const": f"value{number}", "title": f"Value {number}"} for number in (1, 2, 3)]
ENUMS = {
    "untitledSingle": OPTIONS,
    "titledSingle": {"type": "string", "oneOf": TITLED},
    "legacyEnum": {"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
    "untitledMulti": {"type": "array", "items": OPTIONS},
    "titledMulti": {"type": "array", "items": {"anyOf": TITLED}},
}
RICH_SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "place", "type": "object"}},
    "properties": {"address": {"$ref": "#/$defs/address"}, "phone": {"type": "string"}, "email": {"type": "string"}},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"required": ["address"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}
MIRRORED = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}


def embedded(uri: str) -> dict:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Embedded."}}


def said(*blocks: dict | str) -> dict:
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return {"messages": [{"role": "user", "content": block} for block in blocks]}


def asking(**requests: dict):
    return lambda call: text(json.dumps(call.ask(**requests)))


def in_a_task(function):
    return lambda call: call.detach() or function(call)


def logging(call):
    for step in ("started", "processing data", "completed"):
        call.log("info", f"Tool execution {step}")
    return text("Logged.")


def progress(call):
    for done in (0, 50, 100):
        call.progress(done, 100, "Working")
        time.sleep(0.05)
    return text("Done.")


def two_rounds(call):
    return text(json.dumps(call.ask(step1=NAME) | call.ask(step2=form("What is your colour?", color="string"))))


def by_capability(call):
    requests = {"elicitation": NAME, "sampling": sample("Greet me.")}
    return asking(**{name: request for name, request in requests.items() if name in call.capabilities})(call)


def slow_compute(call):
    call.sleep(call.arguments["seconds"])
    return text("Computed.")


def protocol_error(_call):
    raise McpError(-32603, "The job broke down")


def ask_then_work(call):
    name = call.ask(user_name=NAME)["user_name"]["content"]["name"]
    call.detach()
    return text(f"Hello, {name}!")


def conformance_server(era: str) -> McpServer:
    server = McpServer(era)
    numbers = itertools.count()

    def grow(add):
        return lambda _call: add("One more.")(lambda _: {}, f"added_{next(numbers)}") or text("Added.")

    failure = text("This tool always fails.") | {"isError": True}
    tools = {
        "test_simple_text": lambda _: text("This is a simple text response for testing."),
        "test_image_content": lambda _: {"content": [IMAGE]},
        "test_audio_content": lambda _: {"content": [{"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}]},
        "test_embedded_resource": lambda _: {"content": [embedded("test://embedded-resource")]},
        "test_multiple_content_types": lambda _: {"content": [*text("Mixed:")["content"], IMAGE, embedded("test://x")]},
        "test_error_handling": lambda _: failure,
        "test_tool_with_logging": logging,
        "test_logging_tool": logging,
        "test_tool_with_progress": progress,
        "test_reconnection": progress,
        "test_sampling": lambda call: asking(reply=sample(call.arguments["prompt"]))(call),
        "test_elicitation": lambda call: asking(user=form(call.arguments["message"], username="string"))(call),
        "test_elicitation_sep1034_defaults": asking(user=form("Check these.", **DEFAULTS)),
        "test_elicitation_sep1330_enums": asking(user=form("Choose.", **ENUMS)),
        "test_missing_capability": asking(reply=sample("Greet me.")),
        "test_streaming_elicitation": asking(user_name=NAME),
        "test_trigger_tool_change": grow(server.tool),
        "test_trigger_prompt_change": grow(server.prompt),
        "test_input_required_result_elicitation": asking(user_name=NAME),
        "test_input_required_result_sampling": asking(capital_question=sample("What is the capital of France?")),
        "test_input_required_result_list_roots": asking(client_roots=ROOTS),
        "test_input_required_result_request_state": lambda call: call.ask(confirm=CONFIRM) and text("state-ok"),
        "test_input_required_result_multiple_inputs": asking(user_name=NAME, greeting=sample("Greet me."), roots=ROOTS),
        "test_input_required_result_multi_round": two_rounds,
        "test_input_required_result_tampered_state": asking(confirm=CONFIRM),
        "test_input_required_result_capabilities": by_capability,
        "greet": lambda call: text(f"Hello, {call.arguments.get('name')}!"),
        "slow_compute": in_a_task(slow_compute),
        "failing_job": in_a_task(lambda call: failure if call.task else server.require_tasks(call)),
        "protocol_error_job": in_a_task(protocol_error),
        "confirm_delete": in_a_task(asking(confirm=CONFIRM)),
        "multi_input": in_a_task(asking(name=NAME, confirm=CONFIRM)),
        "test_tool_with_task": ask_then_work,
    }
    for name, function in tools.items():
        server.tool("Does what its name says.")(function, name)
    server.tool("Has a rich schema.", inputSchema=RICH_SCHEMA)(lambda _: text("Done."), "json_schema_2020_12_tool")
    server.tool("Has an argument in a header.", inputSchema=MIRRORED)(lambda _: text("Done."), "test_header")

    prompts = {
        ("test_simple_prompt",): lambda _: said("This is a simple prompt for testing."),
        ("test_prompt_with_arguments", "arg1", "arg2"): lambda call: said(json.dumps(call.arguments)),
        ("test_prompt_with_embedded_resource", "resourceUri"): lambda call: said(embedded(*call.arguments.values())),
        ("test_prompt_with_image",): lambda _: said(IMAGE, "Describe it."),
        ("test_input_required_result_prompt",): lambda call: said(
            json.dumps(call.ask(user_context=form("About what?", context="string")))
        ),
    }
    for (name, *arguments), function in prompts.items():
        server.prompt("Says what its name says.", *arguments)(function, name)

    server.resource("test://static-text", "text/plain", text="This is the content of the static text resource.")
    server.resource("test://static-binary", "image/png", blob=IMAGE["data"])
    server.resource("test://watched-resource", "text/plain", text="Watched.")
    server.resource("test://template/{id}/data", "text/plain", text="Data for ID: {id}")
    return server
