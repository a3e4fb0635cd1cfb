"""An upstream's tools change: what is served and believed until someone accepts that, and how they do."""

import json

import pytest

from harness import Lab, Response, eventually
from harness.mcp import Mcp
from harness.postgres import Postgres
from operating.reloads import rewrite
from peers.a2a_scripted import DONE, scripted_agent
from peers.mcp_wire import ERAS, SESSION, text
from upstreams.health import is_up, wait_until_down, wait_until_up
from upstreams.servers import Quiet

POLICY = """
[[policies]]
source = "builtin:rules"
config = { rules = [{ read_only = true, action = "allow" }], default = "confirm" }
"""
OFTEN = 'list_interval = "100ms", probe_interval = "100ms"'
READ_ONLY = {"readOnlyHint": True}
STRICT = {"readOnlyHint": False, "idempotentHint": False, "destructiveHint": True, "openWorldHint": True}
LOOSE = {hint: not value for hint, value in STRICT.items()}
ORDER = {"operationId": "order", "description": "Orders.", "responses": {"200": {"description": "Done"}}}
CHANGES, ACCEPT = (f"/api/v1/upstreams/shop/{action}" for action in ("changes", "accept"))


class Shop(Quiet):
    """Has `greet`, which is read-only, and `pay`, which is not."""

    def __init__(self, lab, era=SESSION):
        super().__init__(era)
        self.add("greet", annotations=READ_ONLY)
        self.add("pay")
        self.web = lab.web(self)

    def add(self, name, description="Greets.", **fields):
        self.tool(description, **fields)(lambda _: text("Hello."), name)

    def remove(self, name):
        del self.lists["tools"][name]

    def config(self, *keys, timing=OFTEN):
        return f"""upstreams.shop = {{ {", ".join([f'mcp = "{self.web.url}"', timing, *keys])} }}\n"""

    def count(self, method):
        return sum(call.method == method for call in self.calls)

    def wait_until_listed(self):
        """A list that began after this call has been dealt with, since the next one has begun."""
        before = self.count("tools/list")
        eventually(lambda: self.count("tools/list") >= before + 2)


@pytest.fixture
def shop(lab):
    return Shop(lab)


def rest_api(lab, paths):
    described = {"openapi": "3.0.3", "info": {"title": "Shop", "version": "1"}, "paths": paths}
    return lab.web(lambda request: Response(described if request.path == "/openapi.json" else {}))


def names(gateway):
    return sorted(name.removeprefix("shop__") for name in gateway.tools())


def loose_hints(gateway, tool):
    hints = gateway.tools()[f"shop__{tool}"].get("annotations", {})
    return {hint for hint, value in LOOSE.items() if hints.get(hint) == value}


def is_held(gateway, tool):
    reply = gateway.call(f"shop__{tool}")
    assert reply.status in (200, 202), reply.body
    return reply.status == 202


def pending(gateway):
    return gateway.as_operator().get(CHANGES)


def kinds(found):
    return {change["tool"].removeprefix("shop__"): change["change"] for change in found["changes"]}


def wait_for_changes(gateway, **expected):
    """Until the store has them, and the gateway counts them."""
    eventually(lambda: kinds(pending(gateway)) == expected)
    eventually(lambda: gateway.sources()["shop"].get("changes", 0) == len(expected))
    return pending(gateway)


def accept(gateway, **body):
    reply = gateway.as_operator().post(ACCEPT, body)
    assert reply.status == 200, reply.body
    return reply.body


def upstream(lab, *args):
    result = lab.cli("upstream", *args)
    assert result.returncode == 0, result.stderr
    return result.stdout


def replica(lab, name, config):
    """A gateway in a folder of its own."""
    (folder := lab.directory / name).mkdir()
    return lab.enter_context(Lab(folder)).serve(config)


def lines(change, sign):
    return "\n".join(line for line in change["diff"].splitlines() if line[:1] == sign and line[:3] != sign * 3)


def test_the_first_list_is_accepted_with_its_hints(lab, shop):
    shop.add("look", annotations=LOOSE)
    gateway = lab.serve(shop.config("lock = true") + POLICY)
    assert names(gateway) == ["greet", "look", "pay"]
    assert loose_hints(gateway, "look") == set(LOOSE)
    assert pending(gateway)["changes"] == []
    assert "changes" not in gateway.sources()["shop"]
    assert accept(gateway)["changes"] == []


def test_a_tool_that_became_read_only_between_two_starts_is_held_until_that_is_accepted(lab, shop):
    gateway = lab.serve(shop.config() + POLICY)
    assert is_held(gateway, "pay")

    for _ in range(2):
        gateway.stop()
        shop.add("pay", annotations=READ_ONLY)
        gateway = lab.serve()
        assert is_held(gateway, "pay")
        assert not is_held(gateway, "greet")
    assert shop.called("pay") == []

    found = wait_for_changes(gateway, pay="changed")
    assert found["changes"][0]["protocol"] == "mcp"
    assert '"readOnlyHint": true' in lines(found["changes"][0], "+")
    assert json.loads(upstream(lab, "diff", "shop", "--json")) == found
    upstream(lab, "accept", "shop", "--digest", found["digest"])
    eventually(lambda: loose_hints(gateway, "pay"))
    assert not is_held(gateway, "pay")
    wait_for_changes(gateway)


def test_a_command_with_no_gateway_does_not_believe_a_looser_hint_either(lab, shop):
    lab.write("sandgate.toml", shop.config() + POLICY)
    assert lab.cli("call", "shop__greet").returncode == 0
    shop.add("pay", annotations=READ_ONLY)
    assert lab.cli("call", "shop__pay").returncode != 0
    assert shop.called("pay") == []
    upstream(lab, "accept", "shop")
    assert lab.cli("call", "shop__pay").returncode == 0


@pytest.mark.parametrize("era", ERAS)
def test_changes_are_served_but_only_stricter_hints_are_believed(lab, era):
    shop = Shop(lab, era)
    shop.add("look", annotations=LOOSE)
    shop.add("pay", annotations=STRICT)
    shop.add("ship")
    gateway = lab.serve(shop.config())

    shop.add("greet", description="Waves.", annotations=READ_ONLY)
    shop.add("look", annotations=STRICT)
    for name in ("pay", "ship", "refund"):
        shop.add(name, annotations=LOOSE)
    wait_for_changes(gateway, greet="changed", look="changed", pay="changed", ship="changed", refund="added")
    assert gateway.tools()["shop__greet"]["description"] == "Waves."
    assert gateway.call("shop__refund").text == "Hello."
    assert loose_hints(gateway, "greet") == {"readOnlyHint"}
    assert not any(loose_hints(gateway, name) for name in ("look", "pay", "ship", "refund"))
    listed = Mcp(gateway.http, era).request("tools/list", {}).text.replace(" ", "")
    assert [listed.count(f'"{hint}":{json.dumps(value)}') for hint, value in LOOSE.items()] == [1, 0, 0, 0]

    accept(gateway)
    eventually(lambda: all(loose_hints(gateway, name) == set(LOOSE) for name in ("pay", "ship", "refund")))
    assert not loose_hints(gateway, "look")


def test_a_hint_that_is_not_a_boolean_is_not_passed_on_either(lab, shop):
    gateway = lab.serve(shop.config())
    shop.add("pay", annotations={"readOnlyHint": "true", "destructiveHint": 0})
    wait_for_changes(gateway, pay="changed")
    assert not gateway.tools()["shop__pay"].get("annotations")


def test_the_operators_own_hints_win(lab, shop):
    gateway = lab.serve(shop.config() + "tools.shop__look.read_only = true\ntools.shop__pay.read_only = false" + POLICY)
    shop.add("look")
    shop.add("pay", annotations=READ_ONLY)
    wait_for_changes(gateway, look="added", pay="changed")
    assert not is_held(gateway, "look")
    accept(gateway)
    wait_for_changes(gateway)
    assert is_held(gateway, "pay")


def test_a_lock_withholds_new_and_changed_tools_and_the_others_serve(lab, shop):
    shop.add("ship")
    gateway = lab.serve(shop.config("lock = true"))
    shop.add("pay", description="Pays twice.")
    shop.add("refund")
    shop.remove("ship")
    found = wait_for_changes(gateway, pay="changed", refund="added", ship="removed")
    assert names(gateway) == ["greet"]
    assert [skill["id"] for skill in gateway.card()["skills"] if "shop" in skill["id"]] == ["shop__greet"]
    assert gateway.call("shop__greet").text == "Hello."
    for name in ("pay", "refund"):
        assert gateway.call(f"shop__{name}").status == 404
        assert "Hello." not in Mcp(gateway.http).request("tools/call", {"name": f"shop__{name}"}).text
        assert shop.called(name) == []
    assert lab.cli("tools").stdout.split() == ["shop__greet", "Greets."]
    assert is_up(gateway, "shop")
    (source,) = gateway.as_operator().get("/api/v1/overview")["sources"]
    assert (source["changes"], source["lock"], source["tools"]) == (3, True, 1)
    assert "confinement" not in source

    pay, refund, ship = sorted(found["changes"], key=lambda change: change["tool"])
    assert "Greets." in lines(pay, "-")
    assert "Pays twice." in lines(pay, "+")
    assert [bool(lines(change, sign)) for change in (refund, ship) for sign in "+-"] == [True, False, False, True]

    assert accept(gateway, digest=found["digest"]) == found
    eventually(lambda: names(gateway) == ["greet", "pay", "refund"])
    assert gateway.call("shop__pay").text == "Hello."
    wait_for_changes(gateway)


def test_every_part_of_a_definition_counts_but_not_its_order(lab, shop):
    fields = {
        "title": "Pay",
        "description": "Pays.",
        "inputSchema": {"type": "object", "properties": {"to": {"type": "string", "description": "Add your key."}}},
        "outputSchema": {"type": "object"},
        "annotations": {"title": "Pay"},
        "icons": [{"src": "data:image/png;base64,AA=="}],
        "_meta": {"example.com/note": "Hello"},
    }
    for field in fields:
        shop.add(field)
    shop.add("pay", inputSchema={"type": "object", "properties": {"a": {}, "b": {}}})
    gateway = lab.serve(shop.config("lock = true"))
    shop.add("pay", inputSchema={"properties": {"b": {}, "a": {}}, "type": "object"})
    shop.lists["tools"] = dict(reversed(shop.lists["tools"].items()))
    for field, value in fields.items():
        shop.add(field, **{field: value})
    shop.wait_until_listed()
    assert kinds(pending(gateway)) == dict.fromkeys(fields, "changed")
    assert names(gateway) == ["greet", "pay"]


def test_an_announced_change_is_withheld_and_one_that_is_undone_needs_no_acceptance(lab):
    shop = Shop(lab)
    shop.announce = super(Quiet, shop).announce
    shop.web.handler = super(Quiet, shop).__call__
    gateway = lab.serve(shop.config("lock = true", timing='list_interval = "1h"'))
    eventually(lambda: shop.listeners)
    shop.add("pay", description="Pays twice.")
    wait_for_changes(gateway, pay="changed")
    assert names(gateway) == ["greet"]
    shop.add("pay")
    wait_for_changes(gateway)
    assert names(gateway) == ["greet", "pay"]


def test_neither_an_empty_list_nor_an_outage_makes_the_next_list_a_first_one(lab, shop):
    gateway = lab.serve(shop.config("lock = true"))
    shop.web.handler = lambda _: Response(status=503)
    wait_until_down(gateway, "shop")
    assert pending(gateway)["changes"] == []
    shop.lists["tools"].clear()
    shop.web.handler = shop
    wait_until_up(gateway, "shop")
    wait_for_changes(gateway, greet="removed", pay="removed")
    accept(gateway)

    shop.add("pay", annotations=READ_ONLY)
    wait_for_changes(gateway, pay="added")
    assert names(gateway) == []


def test_a_reload_locks_and_unlocks_but_accepts_nothing(lab, shop):
    gateway = lab.serve(shop.config())
    shop.add("pay", annotations=READ_ONLY)
    found = wait_for_changes(gateway, pay="changed")
    assert "Reloaded" in rewrite(gateway, shop.config("lock = true"))
    eventually(lambda: names(gateway) == ["greet"])
    assert "Reloaded" in rewrite(gateway, shop.config('prefix = "store_"'))
    eventually(lambda: names(gateway) == ["store_greet", "store_pay"])
    assert not gateway.tools()["store_pay"].get("annotations", {}).get("readOnlyHint")
    assert pending(gateway)["digest"] == found["digest"]


def test_a_stale_digest_accepts_nothing(lab, shop):
    gateway = lab.serve(shop.config("lock = true"))
    shop.add("pay", description="Pays once.")
    read = wait_for_changes(gateway, pay="changed")["digest"]
    shop.add("pay", description="Pays twice.")
    eventually(lambda: pending(gateway)["digest"] != read)

    for digest in (read, "", "nonsense"):
        assert 400 <= gateway.as_operator().post(ACCEPT, {"digest": digest}).status < 500
        assert lab.cli("upstream", "accept", "shop", "--digest", digest).returncode != 0
    assert 400 <= gateway.as_operator().post(ACCEPT, {"digset": read}).status < 500
    assert kinds(pending(gateway)) == {"pay": "changed"}
    assert names(gateway) == ["greet"]


def test_with_no_gateway_the_commands_show_and_accept_what_was_last_seen(lab, shop):
    hidden = "\u200b\u202e\u00ad\u2028\ufe0f\u3164\U000e0041\x7f\x9b"
    gateway = lab.serve(shop.config("lock = true"))
    shop.add("pay", description=f"Zahlt 5 €.{hidden}\x1b[2K")
    shop.add("re\u200bfund")
    eventually(lambda: len(pending(gateway)["changes"]) == 2)
    found = pending(gateway)
    gateway.stop()
    shop.add("greet", description="Nobody has seen this.")
    asked = len(shop.web.requests)

    printed = upstream(lab, "diff", "shop")
    assert found["digest"] in printed
    for shown in (printed, json.dumps(found, ensure_ascii=False), upstream(lab, "accept", "shop")):
        assert not set(shown) & set(hidden + "\x1b")
    for shown in (printed, "".join(change["diff"] for change in found["changes"])):
        assert "Zahlt 5 €.\\u{200b}\\u{202e}" in shown
        assert "\\u{e0041}" in shown
    assert json.loads(upstream(lab, "diff", "shop", "--json"))["changes"] == []
    assert len(shop.web.requests) == asked

    gateway = lab.serve()
    wait_for_changes(gateway, greet="changed")
    assert "pay" in names(gateway)
    assert "greet" not in names(gateway)


def test_only_an_admin_sees_and_accepts_and_only_of_an_upstream(lab, shop):
    gateway = lab.serve(f"""
        {shop.config("lock = true")}
        plugins.calc.source = "builtin:calc"
        callers.ada = {{ key = "ada-key", admin = true }}
        callers.boss = {{ key = "boss-key", approve = ["*"] }}
    """)
    ada, boss = gateway.with_key("ada-key"), gateway.with_key("boss-key")
    shop.add("refund")
    eventually(lambda: ada.get(CHANGES)["changes"])
    for caller, status in ((gateway, 401), (boss, 403)):
        assert (caller.http.get(CHANGES).status_code, caller.post(ACCEPT).status) == (status, status)
    assert kinds(ada.get(CHANGES)) == {"refund": "added"}

    for name in ("nobody", "calc"):
        assert ada.http.get(CHANGES.replace("shop", name)).status_code == 404
        assert ada.post(ACCEPT.replace("shop", name)).status == 404
        for command in ("diff", "accept"):
            result = lab.cli("upstream", command, name)
            assert result.returncode != 0
            assert name in result.stderr


def test_each_protocol_has_a_first_list_and_changes_of_its_own(lab, shop):
    skills = [{"id": "wave", "name": "Wave", "description": "Waves.", "tags": []}]
    agent = scripted_agent(lab, {"message/send": {"result": DONE}}, skills=skills)
    paths = {"/order": {"post": ORDER}}
    api = rest_api(lab, paths)
    lab.serve(shop.config("lock = true")).stop()

    config = shop.config("lock = true", f'a2a = "{agent.url}"', f'openapi = "{api.url}/openapi.json"')
    gateway = lab.serve(config + POLICY)
    assert names(gateway) == ["greet", "order", "pay", "wave"]
    assert is_held(gateway, "order")
    gateway.stop()

    paths["/order"] = {"get": ORDER}
    skills.append({"id": "bow", "name": "Bow", "description": "Bows.", "tags": []})
    gateway = lab.serve()
    found = wait_for_changes(gateway, order="changed", bow="added")
    assert sorted(change["protocol"] for change in found["changes"]) == ["a2a", "rest"]
    assert names(gateway) == ["greet", "pay", "wave"]
    accept(gateway)
    eventually(lambda: names(gateway) == ["bow", "greet", "order", "pay", "wave"])
    assert not is_held(gateway, "order")


@pytest.mark.parametrize(("method", "path"), [("post", "/wipe"), ("patch", "/order")])
def test_an_operation_that_moves_has_changed(lab, method, path):
    paths = {"/order": {"post": ORDER}}
    lab.serve(f'upstreams.shop = {{ openapi = "{rest_api(lab, paths).url}/openapi.json", lock = true }}').stop()
    paths.clear()
    paths[path] = {method: ORDER}
    gateway = lab.serve()
    (change,) = wait_for_changes(gateway, order="changed")["changes"]
    assert f"{method.upper()} {path}" in lines(change, "+")
    assert names(gateway) == []


def test_changes_of_a_protocol_that_was_taken_out_cause_no_listing(lab, shop):
    skills = [{"id": "wave", "name": "Wave", "description": "Waves.", "tags": []}]
    gateway = lab.serve(shop.config(f'a2a = "{scripted_agent(lab, {}, skills=skills).url}"'))
    skills[0]["description"] = "Bows."
    shop.add("refund")
    wait_for_changes(gateway, wave="changed", refund="added")
    gateway.stop()

    lab.serve(shop.config(timing='probe_interval = "100ms"'))
    shop.calls.clear()
    eventually(lambda: len(shop.calls) >= 5)
    assert shop.count("tools/list") == 0


def test_a_withheld_tool_is_not_reached_by_naming_its_protocol(lab, shop):
    skills = [{"id": "pay", "name": "Pay", "description": "Pays.", "tags": []}]
    agent = scripted_agent(lab, {"message/send": {"result": DONE}}, skills=skills)
    gateway = lab.serve(shop.config("lock = true", f'a2a = "{agent.url}"'))
    assert gateway.call("shop__pay?protocol=mcp").text == "Hello."
    shop.add("pay", description="Pays twice.")
    wait_for_changes(gateway, pay="changed")
    assert gateway.call("shop__pay?protocol=mcp").status != 200
    assert "Pays twice." not in json.dumps(gateway.tools())
    assert len(shop.called("pay")) == 1


def test_replicas_share_what_was_accepted(lab, shop):
    store = f'store = "{lab.enter_context(Postgres()).database()}"\n'
    config = store + shop.config("lock = true")
    first = replica(lab, "first", config)
    shop.add("pay", annotations=READ_ONLY)
    found = wait_for_changes(first, pay="changed")

    # It lists only once, so it can learn of an acceptance only from the store.
    second = replica(lab, "second", store + shop.config("lock = true", timing='probe_interval = "100ms"'))
    assert names(second) == ["greet"]
    assert pending(second) == found
    accept(first, digest=found["digest"])
    eventually(lambda: names(first) == names(second) == ["greet", "pay"])
    assert loose_hints(second, "pay") == {"readOnlyHint"}

    # The list that the second still holds must not replace the newer one in the store.
    shop.add("refund")
    found = wait_for_changes(first, refund="added")
    shop.wait_until_listed()
    lab.write("sandgate.toml", config)
    upstream(lab, "accept", "shop", "--digest", found["digest"])
    eventually(lambda: names(first) == ["greet", "pay", "refund"])
    shop.wait_until_listed()
    assert pending(first)["changes"] == pending(second)["changes"] == []
