"""Plugins in Go: the templates, the example, and what only Go has. test_sdks.py has what every SDK shares."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from harness import ROOT, SDKS, Reply, Response, eventually, sandgate
from harness.guests import BUILD_TIMEOUT, build_go_guest, build_plugin, run_toolchain, toolchain_path

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT)

SKILL = 'plugins.sdk = { source = "${SKILL}", allow.http = ["${WEB}"] }\n'
ORDER = {
    "lines": [{"item": "tea", "count": 2}],
    "city": "Oslo",
    "spot": [1.5, 2],
    "notes": {"gift": True},
    "day": "2030-01-02T03:04:05Z",
}


def call_exactly(gateway, tool, arguments):
    """`arguments` is JSON text, so that a number arrives as it is written."""
    headers = {"Content-Type": "application/json"}
    response = gateway.http.post(f"/api/v1/tools/{tool}", content=arguments, headers=headers)
    return Reply(response.status_code, response.json())


def new(lab):
    assert lab.cli("plugin", "new", "word-tools", "--lang", "go").returncode == 0
    return lab.directory / "word-tools"


@pytest.fixture(scope="module")
def web(module_lab):
    return module_lab.web(lambda request: Response(request.body, 201, {"X-Reply": "yes"}))


@pytest.fixture(scope="module")
def gateway(module_lab, web):
    return module_lab.serve(SKILL, SKILL=build_go_guest("skill"), WEB=web.url)


@pytest.fixture
def watched(lab, web):
    config = SKILL + 'policies = [{ source = "${POLICY}" }]'
    return lab.serve(config, SKILL=build_go_guest("skill"), POLICY=build_go_guest("policy"), WEB=web.url)


def test_a_new_skill_runs(lab):
    result = lab.cli("plugin", "run", build_go_guest("skill"), "count_words", '{"text": " one two\\nthree "}')
    assert result.stdout.strip() == "3", result.stderr


def test_a_new_skill_passes_go_test_with_no_gateway(lab):
    project = new(lab)
    lab.write(
        "word-tools/host_test.go",
        """package main
        import ("testing"; "sandgate"; "sandgate/kv"; "sandgate/runtime"; "sandgate/task")
        func TestNoHost(t *testing.T) {
            task.Progress("goes nowhere")
            config, err := runtime.Config[struct{ Limit int `default:"3"` }]()
            if config.Limit != 3 || err != nil || sandgate.KindOf(kv.Set("a", 1)) != sandgate.Unavailable { t.Fail() }
        }""",
    )
    printed = run_toolchain(["go", "test", "-v", "-vet=off"], project)
    assert "PASS: TestCountWords" in printed
    assert "PASS: TestNoHost" in printed


def test_build_says_what_to_install(lab):
    result = lab.run([sandgate(), "plugin", "build", new(lab)], PATH=lab.directory / "empty")
    assert result.returncode == 1
    assert "install go" in result.stderr.lower()


@pytest.mark.parametrize(
    ("source", "complaint"),
    [("package main\nfunc broken(", "plugin.go:2"), ("package main\nfunc main() {}", "no skill, policy")],
)
def test_build_points_at_a_mistake(lab, source, complaint):
    project = new(lab)
    (project / "plugin.go").write_text(source)
    result = lab.run([sandgate(), "plugin", "build", project], PATH=toolchain_path())
    assert result.returncode != 0
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ("twice", "two tools are named echo"),
        ("scalar", "in the tool wrong, the function must take a struct"),
        ("recursive", "main.chain contains itself"),
        ("function", "in `Then`, func() has no JSON form"),
        ("unexported", "has no exported field"),
        ("tag", '"many" in the tag `default` is not of type int'),
    ],
)
def test_a_tool_that_cannot_be_described_is_named(lab, mistake, complaint):
    lab.write(
        "sandgate.toml", f'plugins.sdk = {{ source = "{build_go_guest("skill")}", config.mistake = "{mistake}" }}'
    )
    result = lab.cli("call", "sdk__echo", '{"text": ""}')
    assert result.returncode != 0
    assert complaint in result.stderr


def test_types_and_tags_make_the_schema(gateway):
    order = gateway.tools()["sdk__order"]
    assert order["annotations"] == {"readOnlyHint": False, "idempotentHint": True}
    line = {
        "item": {"type": "string", "description": "What to buy."},
        "count": {"type": "integer", "minimum": 1},
        "size": {"anyOf": [{"type": "string", "enum": ["small", "large"]}, {"type": "null"}]},
        "unit": {"type": "string", "default": "box"},
    }
    closed = {"type": "object", "additionalProperties": False}
    items = closed | {"properties": line, "required": ["item", "count"]}
    properties = {
        "lines": {"type": "array", "items": items, "minItems": 1},
        "city": {"type": "string"},
        "floor": {"type": "integer", "minimum": 0},
        "spot": {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2},
        "notes": {"type": "object", "additionalProperties": {"type": "boolean"}},
        "day": {"type": "string", "format": "date-time"},
        "speed": {"type": "string", "enum": ["slow", "fast"], "default": "slow"},
        "coupon": {"type": ["string", "null"]},
        "serial": {"type": "integer"},
    }
    assert order["inputSchema"] == closed | {"properties": properties, "required": list(ORDER)}
    assert list(order["inputSchema"]["properties"]) == list(properties)


def test_arguments_are_checked_and_get_their_defaults(gateway):
    lines = [{"item": "tea", "count": 2, "size": None, "unit": "box"}]
    assert gateway.call("sdk__order", **ORDER).data == ORDER | {"lines": lines, "speed": "slow", "coupon": None}
    assert gateway.call("sdk__order", **ORDER, speed="warp").failed("invalid", "speed")
    assert gateway.call("sdk__order", **ORDER, Secret="set").failed("invalid", "Secret")
    assert gateway.call("sdk__order", **ORDER, floor=256).failed("invalid", "floor", "uint8")
    assert gateway.call("sdk__order", **ORDER | {"day": "someday"}).failed("invalid", "someday")


def test_an_integer_is_read_exactly_or_not_at_all(gateway):
    def read(number, rate="0"):
        return call_exactly(gateway, "sdk__use_numbers", f'{{"id": {number}, "rates": [{rate}]}}')

    exact = {"9007199254740993": 2**53 + 1, "-9223372036854775808": -(2**63), "2.0": 2, "1e18": 10**18, "120e-1": 12}
    assert {number: read(number).data["id"] for number in exact} == exact
    for other in ("9223372036854775808", "1e19", "1.0000000000000000001"):
        assert read(other).failed("invalid", "id")
    assert read(1, "9007199254740993").failed("invalid", "`rates`", "would round")
    assert read(1, "9007199254740994").data["rates"] == [2**53 + 2]
    large = json.dumps(ORDER)[:-1] + ', "serial": 2.5000000000000000001e19}'
    assert call_exactly(gateway, "sdk__order", large).data["serial"] == 25000000000000000001


def test_a_result_that_cannot_cross_is_mended_or_named(gateway):
    assert gateway.call("sdk__return_bad_text").text == "a\ufffdb"
    assert gateway.call("sdk__return_channel").failed("failed", "chan int")


def test_a_panic_is_named_and_its_line_is_logged(gateway):
    assert gateway.call("sdk__crash").failed("failed", "panic: the oven is cold")
    assert eventually(lambda: "in main.explode at example.com/word-tools/sdk_tools.go:" in gateway.log)


def test_a_panic_in_a_goroutine_is_named(gateway):
    assert gateway.call("sdk__crash_aside").failed("failed", "panic: the oven is cold")


def test_goroutines_call_the_host_while_the_collector_runs(gateway, web):
    assert gateway.call("sdk__use_goroutines", url=web.url).data == {"intact": 42, "collected": True}


def test_net_http_goes_through_the_grant(gateway, web, lab):
    assert gateway.call("sdk__use_net_http", url=web.url).data == ["201 Created", "yes", "hello"]
    assert web.requests[-1].headers["Content-Type"] == "text/plain"
    assert gateway.call("sdk__use_net_http", url=lab.dead_url()).failed("denied", "allow.http")


def test_time_zones_need_no_files(gateway):
    assert gateway.call("sdk__use_zone").text == "2030-07-01T14:00:00+02:00"


def test_a_killed_skill_resumes_with_the_same_clocks_random_numbers_and_orders(lab):
    web = lab.web(lambda request: Response("ok"))
    variables = {"SKILL": build_go_guest("skill"), "WEB": web.url}
    gateway = lab.serve(SKILL, **variables)
    task = gateway.a2a.send({"url": web.url}, skill="sdk__use_journal")
    assert task.status_text == "[sdk] Go on?"

    gateway.process.kill()
    done = lab.serve(**variables).a2a.send("yes", task=task["id"]).data
    before, after = (request.json for request in web.requests)
    assert done == {"before": before, "answer": "yes", "after": after}
    assert not set(before) & set(after)


def test_a_new_policy_denies_a_blocked_word(watched):
    assert watched.call("sdk__echo", text="hello").text == "hello"
    assert watched.call("sdk__echo", text="PassWord").failed("denied", "sdk__echo may not mention password")


def test_a_policy_has_every_verdict(watched):
    assert watched.call("sdk__echo", text="change").text == "sdk__echo"
    assert watched.call("sdk__echo", text="answer").data == {"readOnly": True}
    assert watched.call("sdk__echo", text="error").failed("denied", "the list is lost")
    assert watched.call("sdk__echo", text="panic").failed("denied", "panic: the oven is cold")
    assert "Let it echo?" in json.dumps(watched.a2a.send({"text": "hold"}, skill="sdk__echo")["metadata"])


def test_a_policy_maps_tools_and_reviews_outcomes(watched, gateway):
    assert "sdk__crash" not in watched.tools()
    assert watched.tools()["sdk__echo"]["description"] == "Gives the text back. Watched."
    assert watched.tools()["sdk__order"]["inputSchema"] == gateway.tools()["sdk__order"]["inputSchema"]
    assert watched.call("sdk__refuse").text.endswith("There is no such order.")
    assert watched.call("sdk__echo", text="fail").failed("over-limit", "Too much.")
    assert watched.call("sdk__echo", text="panic later").failed("failed", "panic: the oven is cold")
    for tool, arguments in {"sdk__use_task": {}, "sdk__use_numbers": {"id": 2**53 + 1, "rates": [0.1]}}.items():
        assert watched.call(tool, **arguments).parts == gateway.call(tool, **arguments).parts


def test_a_new_translator_maps_an_agent(lab):
    config = """
        upstreams.travel = { a2a = "${TRAVEL}", translator = "${GUEST}" }
        upstreams.read = { a2a = "${TRAVEL}", translator = { source = "${GUEST}", config.reads = true } }
    """
    gateway = lab.serve(config, TRAVEL=SDKS["1.0"].agent(lab).url, GUEST=build_go_guest("translator"))
    assert gateway.tools()["travel__ask"]["description"] == "Speaks A2A 1.0."
    assert gateway.call("travel__ask", question="Why?").text == "echo: Answer briefly: Why?"
    assert gateway.call("read__ask", question="Why?").data == ["Why?", "completed", "echo: Answer briefly: Why?"]


def test_the_expenses_example_asks_about_a_repeat_and_keeps_callers_apart(lab):
    config = """
        callers = { ann.key = "ann-key", bob.key = "bob-key" }
        plugins.expenses = { source = "${GUEST}", allow.kv = true, config.zone = "Pacific/Kiritimati" }
    """
    gateway = lab.serve(config, GUEST=build_plugin(ROOT / "guest-examples" / "go" / "expenses"))
    ann, bob = (gateway.with_key(f"{name}-key") for name in ("ann", "bob"))
    taxi = {"what": "Taxi", "cents": 1250, "category": "travel", "day": "2020-01-02"}
    assert ann.call("expenses__record", **taxi).text == "Recorded for 2020-01-02."
    assert ann.call("expenses__record", what="Pen", cents=199, day="2020-01-31").text == "Recorded for 2020-01-31."
    for answer, outcome in (("false", "Not recorded."), ("true", "Recorded for 2020-01-02.")):
        task = ann.a2a.send(taxi, skill="expenses__record")
        assert "Record it again?" in task.status_text
        assert ann.a2a.send(answer, task=task["id"]).text == outcome
    totals = {"cents": 2699, "byCategory": {"travel": 2500, "other": 199}}
    assert ann.call("expenses__report", month="2020-01").data == totals
    assert bob.call("expenses__report", month="2020-01").data == {"cents": 0, "byCategory": {}}

    def today():
        return f"Recorded for {datetime.now(ZoneInfo('Pacific/Kiritimati')).date()}."

    before, recorded = today(), bob.call("expenses__record", what="Tea", cents=300).text
    assert recorded in (before, today())
