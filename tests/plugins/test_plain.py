"""A component with none of the gateway's interfaces offers its exported functions as tools."""

import pytest

from harness.guests import build_plain


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve('plugins.plain = { source = "${PLAIN}", prefix = "" }', PLAIN=build_plain())


@pytest.mark.parametrize(
    ("tool", "arguments", "result"),
    [
        ("invert", {"flag": True}, False),
        ("increment", {"a": 254, "b": 0, "c": 2**32 - 2, "d": 2**64 - 2}, [255, 1, 2**32 - 1, 2**64 - 1]),
        ("decrement", {"a": -127, "b": 0, "c": 2**31 - 1, "d": 1 - 2**63}, [-128, -1, 2**31 - 2, -(2**63)]),
        ("halve", {"pair": [1.5, 3]}, [0.75, 1.5]),
        ("reverse", {"words": ["a", "é", ""]}, ["", "é", "a"]),
        ("reverse", {"words": []}, []),
        ("twice", {"maybe-count": 4}, 8),
        ("twice", {"maybe-count": None}, None),
        ("twice", {}, None),
        ("twice_nested", {"value": {"some": 4}}, {"some": 8}),
        ("twice_nested", {"value": {"some": None}}, {"some": None}),
        ("twice_nested", {"value": None}, None),
        ("swap_sides", {"outcomes": [{"ok": 1}, {"err": 2}]}, [{"err": 1}, {"ok": 2}]),
        ("divide", {"dividend": 7, "divisor": 2}, 3),
        ("mirror", {"point": {"x": 1, "y-offset": -2}}, {"x": -1, "y-offset": 2}),
        ("other_styles", {"style": ["italic"]}, ["bold", "struck-out"]),
        ("grow", {"shape": {"dot": None}}, {"dot": None}),
        ("grow", {"shape": {"circle": 1.25}}, {"circle": 2.5}),
        ("grow", {"shape": {"square-at": {"x": -1, "y-offset": 2}}}, {"square-at": {"x": -2, "y-offset": 4}}),
    ],
)
def test_a_value_is_a_data_part(gateway, tool, arguments, result):
    assert gateway.call(tool, **arguments).data == result


def test_a_string_is_a_text_part(gateway):
    assert gateway.call("shout", text="hey").parts == [{"text": "HEY"}]


def test_a_char_and_an_enum_are_strings(gateway):
    assert gateway.call("next_char", letter="🙂").data == "🙃"
    assert gateway.call("next_color", color="red").data == "dark-green"


def test_a_function_with_no_result_succeeds(gateway):
    assert gateway.call("idle").status == 200


def test_the_error_of_a_result_is_a_failure(gateway):
    assert gateway.call("divide", dividend=1, divisor=0).failed("failed", "Cannot divide by zero.")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("invert", {}),
        ("invert", {"flag": 1}),
        ("increment", {"a": 256, "b": 0, "c": 0, "d": 0}),
        ("increment", {"a": 0, "b": 0, "c": 0, "d": -1}),
        ("decrement", {"a": 0, "b": 0.5, "c": 0, "d": 0}),
        ("halve", {"pair": [1]}),
        ("next_char", {"letter": "ab"}),
        ("next_color", {"color": "pink"}),
        ("other_styles", {"style": ["wavy"]}),
        ("mirror", {"point": {"x": 1}}),
        ("grow", {"shape": {"dot": None, "circle": 1}}),
        ("swap_sides", {"outcomes": [{}]}),
    ],
)
def test_a_value_outside_its_type_is_invalid(gateway, tool, arguments):
    assert gateway.call(tool, **arguments).failed("invalid")


def test_the_schema_follows_the_types(gateway):
    tools = gateway.tools()
    assert tools["divide"]["inputSchema"]["required"] == ["dividend", "divisor"]
    assert tools["next_color"]["inputSchema"]["properties"]["color"]["enum"] == ["red", "dark-green", "blue"]
    assert not tools["twice"]["inputSchema"].get("required")


def test_doc_comments_are_the_descriptions(gateway):
    assert gateway.tools()["shout"]["description"] == "Puts a text in capitals."
    assert gateway.tools()["mirror"]["description"] == "Mirrors a point in the origin."


def test_only_a_name_that_collides_gets_its_interface(gateway):
    assert [gateway.call(tool).text for tool in ("name", "shapes_name")] == ["top", "shapes"]


def test_a_function_that_uses_a_resource_is_skipped_with_a_warning(gateway):
    assert not [name for name in gateway.tools() if "peek" in name or "counter" in name]
    assert "peek" in gateway.log
