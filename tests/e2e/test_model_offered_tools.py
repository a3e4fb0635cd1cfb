"""What is offered to a model is bounded by size, and one bad tool never fails a turn."""

import pytest

from e2e.workshop import Chat, Workshop, takes
from harness import say, use
from harness.providers import PROVIDERS, SERVICES

EMAIL = {"type": "string", "pattern": r"^(?!\.)[a-z.]+@[a-z.]+$"}
NODE = takes(name="string", children={"type": "array", "items": {"$ref": "#/$defs/node"}})
# Forms that real servers send, and that a provider refuses.
ODD = {
    "lookahead": takes(to={"type": "array", "items": EMAIL}),
    "tuple": takes(point={"type": "array", "items": [{"type": "number"}, {"type": "number"}]}),
    "draft_3": takes(name={"type": "string", "required": True}),
    "draft_4": takes(count={"type": "integer", "minimum": 0, "exclusiveMinimum": True}),
    "openapi": takes(name={"type": "string", "nullable": True}, upload={"type": "file"}),
    "python": takes(count={"type": "int"}, names={"type": "list"}),
    "nulls": takes(name={"type": "string", "description": None, "enum": None}) | {"required": None},
    "recursive": takes(root={"$ref": "#/$defs/node"}) | {"$defs": {"node": NODE}},
    "dangling": takes(owner={"$ref": "#/definitions/missing"}),
    "top_level_not": takes(a="string") | {"not": {"required": ["b"]}},
    "required_twice": takes(a="string") | {"required": ["a", "a"]},
    "untyped": {},
}


def resource(fields):
    """As large as a Kubernetes tool's schema, at about 250 bytes a field."""
    spec = takes(**{f"field{number}": {"type": "string", "description": "Sets it. " * 24} for number in range(fields)})
    return takes(name="string", spec=spec) | {"required": ["name"]}


def shop_with(**schemas):
    shop = Workshop()
    for name, schema in schemas.items():
        shop.add(name, schema)
    return shop


@pytest.mark.parametrize("api", SERVICES)
def test_odd_schemas_are_acceptable_at_the_first_try(lab, api):
    model = lab.model(say("Hello."))
    assert Chat.over(lab, model, api, shop=shop_with(**ODD)).send("Hello").text == "Hello."
    assert [refusal.response.body for refusal in model.refused] == []
    assert model.seen[0].tools.keys() >= {f"shop__{name}" for name in ODD}


def test_a_pattern_that_the_model_is_not_shown_still_holds(lab):
    calls = use("shop__mail", to=".ann@example.org") + use("shop__mail", to="ann@example.org")
    shop, model = shop_with(mail=takes(to=EMAIL)), lab.model(calls, say("Sent."))
    assert Chat.over(lab, model, "openai", shop=shop).send("Write to Ann").text == "Sent."
    assert [call.arguments for call in shop.called("mail")] == [{"to": "ann@example.org"}]


@pytest.mark.parametrize("api", [api for api in SERVICES if api != "ollama"])
def test_a_schema_that_is_refused_all_the_same_costs_no_other_tool(lab, api):
    shop = shop_with(odd=takes(count={"type": "integer", "multipleOf": 2}))
    model = lab.model(use("shop__echo", text="pong"), say("One."), say("Two."), unknown_keyword="multipleOf")
    chat = Chat.over(lab, model, api, shop=shop)
    logged = len(chat.gateway.log)
    assert [chat.send("Go").text, chat.send("Again").text] == ["One.", "Two."]
    assert {refusal.rule for refusal in model.refused} == {"schema"}
    assert all(request.schema("shop__echo") == takes(text="string") for request in model.seen)
    assert "shop__odd" in chat.gateway.log[logged:]


@pytest.mark.parametrize("api", PROVIDERS)
def test_77_large_tools_are_searched_and_not_sent(lab, api):
    shop = shop_with(**{f"create_kind{number}": resource(250) for number in range(77)})
    search, create = use("search_tools", query="create kind42"), use("shop__create_kind42", name="web")
    model = lab.model(search, create, say("Made."), window=32_000)
    assert Chat.over(lab, model, api, "context_length = 32000", shop=shop).send("hi").text == "Made."
    assert list(model.seen[0].tools) == ["search_tools"]
    assert "shop__create_kind42" in model.seen[1].tools
    assert [call.arguments for call in shop.called("create_kind42")] == [{"name": "web"}]
    assert model.refused == []


def test_a_schema_larger_than_the_window_is_trimmed(lab):
    def call_it(request):
        if "shop__create" not in request.tools:
            return use("search_tools", query="create")
        return say("Made.") if "shop__create" in request.texts("call") else use("shop__create", name="web")

    shop, model = shop_with(create=resource(1000)), lab.model(then=call_it, window=8000)
    assert Chat.over(lab, model, "openai", "context_length = 8000", shop=shop).send("hi").text == "Made."
    schema = model.seen[-1].schema("shop__create")
    assert (sorted(schema["properties"]), schema["required"]) == (["name", "spec"], ["name"])
    assert model.refused == []
