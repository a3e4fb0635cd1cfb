"""A hotel's MCP server, in either era, that uses every part of the protocol."""

import json

from peers.mcp_wire import ROOTS, McpError, McpServer, form, sample, text

PNG, WAV, PDF = "iVBORw0KGgo=", "UklGRg==", "JVBERi0="
NOTES = {"audience": ["user"], "priority": 0.7, "lastModified": "2026-01-02T03:04:05Z"}
BROCHURE = {
    "content": [
        {"type": "text", "text": "Welcome.", "annotations": NOTES, "_meta": {"hotel/page": 1}},
        {"type": "image", "data": PNG, "mimeType": "image/png"},
        {"type": "audio", "data": WAV, "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "hotel://map", "name": "map", "title": "Map", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "hotel://menu", "mimeType": "text/plain", "text": "soup"}},
        {"type": "resource", "resource": {"uri": "hotel://terms", "mimeType": "application/pdf", "blob": PDF}},
    ],
    "structuredContent": {"stars": 4, "rooms": [101, 102], "rating": 4.5, "pool": None},
    "_meta": {"hotel/edition": 3},
}
BROCHURE_TOOL = {
    "title": "Brochure",
    "outputSchema": {"type": "object", "properties": {"stars": {"type": "integer"}}, "required": ["stars"]},
    "annotations": {"readOnlyHint": True, "openWorldHint": False},
    "icons": [{"src": f"data:image/png;base64,{PNG}", "mimeType": "image/png", "sizes": ["48x48"]}],
    "_meta": {"hotel/shelf": "lobby"},
}
BOOKING = form(
    "For whom?",
    guest={"type": "string", "title": "Guest", "minLength": 2},
    nights={"type": "integer", "minimum": 1, "default": 2},
    bed={"type": "string", "oneOf": [{"const": "one", "title": "Single"}, {"const": "two", "title": "Double"}]},
)
PAYMENT = {"mode": "url", "message": "Pay here.", "url": "https://pay.example/42", "elicitationId": "42"}


def hotel_server(era: str) -> McpServer:
    hotel = McpServer(era)
    hotel.resource("hotel://menu", "text/plain", text="soup")
    hotel.resource("hotel://map", "image/png", blob=PNG)
    hotel.resource("hotel://safe", "text/plain", text="1234")
    hotel.resource("hotel://rooms/{number}", "text/plain", text="Room {number} is free.")

    @hotel.prompt("Welcomes a guest.", "guest")
    def welcome(call):
        blocks = [{"type": "text", "text": f"Welcome {call.arguments['guest']}."}, BROCHURE["content"][1]]
        messages = [{"role": role, "content": block} for role, block in zip(("user", "assistant"), blocks, strict=True)]
        return {"description": "A welcome.", "messages": messages}

    @hotel.tool("Gives the brochure.", **BROCHURE_TOOL)
    def brochure(_call):
        return BROCHURE

    @hotel.tool("Fails, with the brochure as a comfort.")
    def sold_out(_call):
        return BROCHURE | {"isError": True}

    @hotel.tool("Fails with a JSON-RPC error.")
    def broken(_call):
        raise McpError(-32603, "The lift is stuck")

    @hotel.tool("Cleans three rooms, with progress and logs.")
    def clean(call):
        for done, level in enumerate(("debug", "info", "error")):
            call.progress(done * 2.5, 5, f"room {done}")
            call.log(level, {"room": done})
        return text("Clean.")

    @hotel.tool("Waits until it is cancelled.")
    def wait(call):
        call.progress(1, 2, "waiting")
        call.sleep(120)
        return text("Waited.")

    @hotel.tool("Asks for a form, and repeats the answer.")
    def book(call):
        return text(json.dumps(call.ask(booking=BOOKING)["booking"]))

    @hotel.tool("Asks twice.")
    def check_in(call):
        guest = call.ask(guest=form("Your name?", name="string"))["guest"]["content"]["name"]
        floor = call.ask(floor=form(f"Which floor, {guest}?", floor="integer"))["floor"]["content"]["floor"]
        return text(f"{guest} is on floor {floor}.")

    @hotel.tool("Sends the guest to a page.")
    def pay(call):
        return text(call.ask(payment={"method": "elicitation/create", "params": PAYMENT})["payment"]["action"])

    @hotel.tool("Asks a model.")
    def slogan(call):
        return text(json.dumps(call.ask(slogan=sample("Praise the hotel.", systemPrompt="Be brief."))["slogan"]))

    @hotel.tool("Asks for the roots.")
    def folders(call):
        return text(json.dumps(call.ask(roots=ROOTS)["roots"]["roots"]))

    @hotel.tool("As a task, does what the tool `then` does.")
    def later(call):
        call.detach()
        return hotel.lists["tools"][call.arguments["then"]][1](call)

    return hotel
