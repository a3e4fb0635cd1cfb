"""The bundled skills, and the conditions of the bundled policy."""

import pytest

from harness import Response

PAGE = """<html><head><title>Menu</title><style>p { color: red }</style><script>track()</script></head>
<body><h1>Today</h1><p>Fish &amp; chips</p></body></html>"""


@pytest.fixture(scope="module")
def site(module_lab):
    pages = {
        "/menu": Response(PAGE, headers={"Content-Type": "text/html"}),
        "/long": Response("é" * 20_000 + "the end", headers={"Content-Type": "text/plain; charset=utf-8"}),
    }
    return module_lab.web(lambda request: pages.get(request.path, Response("Gone", 404)))


@pytest.fixture(scope="module")
def gateway(module_lab, site):
    config = """
        allow_anonymous = true
        callers.ann = { key = "ann-key", roles = ["staff"] }
        callers.bob.key = "bob-key"
        roles.staff = {}
        plugins.calc.source = "builtin:calc"
        plugins.notes = { source = "builtin:notes", allow.kv = true }
        plugins.fetch = { source = "builtin:fetch", allow.http = ["${SITE}"] }
        plugins.probe.source = "${PROBE}"
        tools."probe__env".read_only = true
        tools."probe__echo".read_only = false

        [[policies]]
        source = "builtin:rules"
        tools = ["probe__*"]
        config.default = "deny"
        config.rules = [
            { arguments = { bytes = { above = 100 } }, action = "deny", reason = "Too much." },
            { read_only = true, action = "allow" },
            { roles = ["staff"], action = "allow" },
            { callers = ["b*"], tools = ["probe__echo"], arguments = { text = ["yes", "no*"] }, action = "allow" },
        ]
    """
    return module_lab.serve(config, SITE=site.url)


@pytest.mark.parametrize(
    ("expression", "value"),
    [("0.1 + 0.2", "0.3"), ("2^100", "1267650600228229401496703205376"), ("5 ft + 3 in to cm", "160.02 cm")],
)
def test_calc_is_exact_and_knows_units(gateway, expression, value):
    assert gateway.call("calc__evaluate", expression=expression).text == value


@pytest.mark.parametrize(("expression", "word"), [("1 / 0", "zero"), ("1 kg to m", "convert")])
def test_calc_explains_what_it_cannot_do(gateway, expression, word):
    assert gateway.call("calc__evaluate", expression=expression).failed("invalid", word)


def test_notes_are_kept_for_each_caller(gateway):
    ann, bob = gateway.with_key("ann-key"), gateway.with_key("bob-key")
    ann.call("notes__save", title="Shopping", text="tea")
    assert ann.call("notes__read", title="Shopping").text == "tea"
    assert "Shopping" in str(ann.call("notes__list").parts)
    assert "Shopping" not in str(bob.call("notes__list").parts)
    assert bob.call("notes__read", title="Shopping").failed("not-found")
    ann.call("notes__delete", title="Shopping")
    assert ann.call("notes__read", title="Shopping").failed("not-found", "Shopping")


def test_anonymous_notes_are_kept_for_each_context(gateway):
    context = gateway.a2a.send({"title": "Shopping", "text": "tea"}, skill="notes__save")["contextId"]
    assert gateway.a2a.send("Shopping", skill="notes__read", context=context).text == "tea"
    assert gateway.a2a.send("Shopping", skill="notes__read").failed("not-found")


def test_fetch_gives_a_page_as_text(gateway, site):
    text = gateway.call("fetch__get", url=f"{site.url}/menu").text
    assert "Fish & chips" in text
    assert not any(markup in text for markup in ("<p>", "track()", "color"))


def test_fetch_gives_a_long_page_in_pieces(gateway, site):
    assert "the end" not in gateway.call("fetch__get", url=f"{site.url}/long").text
    assert gateway.call("fetch__get", url=f"{site.url}/long", start=19_999).text == "éthe end"


def test_fetch_reports_a_missing_page_and_a_missing_grant(gateway, site, lab):
    assert "404" in gateway.call("fetch__get", url=f"{site.url}/gone").body["detail"]
    assert gateway.call("fetch__get", url=lab.dead_url()).failed("denied", "allow.http")


@pytest.mark.parametrize(
    ("caller", "tool", "arguments", "status"),
    [
        ("ann", "flood", {"bytes": 100}, 200),
        ("ann", "flood", {"bytes": 101}, 403),
        ("bob", "env", {}, 200),
        ("bob", "count", {}, 403),
        ("bob", "echo", {"text": "not now"}, 200),
        ("bob", "echo", {"text": "maybe"}, 403),
    ],
)
def test_the_first_rule_that_matches_decides(gateway, caller, tool, arguments, status):
    assert gateway.with_key(f"{caller}-key").call(f"probe__{tool}", **arguments).status == status


def test_a_mistake_in_the_rules_is_reported_and_not_ignored(lab):
    lab.write("sandgate.toml", 'policies = [{ source = "builtin:rules", config.denny = ["*"] }]')
    result = lab.cli("check")
    assert result.returncode != 0
    assert "denny" in result.stdout + result.stderr


def test_a_pin_by_pattern_leaves_alone_a_tool_without_that_argument(lab):
    gateway = lab.serve("""
        plugins.probe.source = "${PROBE}"
        policies = [{ source = "builtin:rules", config.pin = { "probe__*" = { text = "pinned" } } }]
    """)
    assert gateway.call("probe__echo").text == "pinned"
    assert gateway.call("probe__count").text == "1"
