"""One crash catches many tasks, each in the middle of something else."""

import threading
from types import SimpleNamespace

import pytest

from durability.ledger import Ledger
from durability.scripts import (
    at_rest,
    call,
    caught,
    crash,
    http,
    kv,
    nested,
    results,
    start,
    together,
    wait_until_recorded,
    write,
)
from harness import Lab, Turn, eventually, say, use

CONFIG = """
    upstreams.books.mcp = "%(books)s/mcp"
    upstreams.clerk.a2a = "%(ledger)s"
    upstreams.twin.a2a = "%(ledger)s"
    plugins.probe.allow.upstreams = ["clerk"]
    plugins.probe.allow.write = ["out"]
    plugins.probe.allow.llm = true
    tools.books__vouched.idempotent = true
    tools.books__doubted = { read_only = false, idempotent = false }
    tools."twin__*".idempotent = true
"""

REPEATED = ["books__read", "books__put", "books__vouched", "ledger__read", "ledger__put", "GET"]
NOT_REPEATED = ["books__write", "books__doubted", "ledger__write", "POST", "PUT", "clerk__chat", "a2a.send"]


def effect(ledger, way):
    """A step that reaches the ledger in this way, which is also its key."""
    if way.isupper():
        return http(way, ledger.at(way))
    if way == "a2a.send":
        return {"op": "a2a", "upstream": "clerk", "text": way}
    return call(way, message=way) if way.endswith("__chat") else call(way, key=way)


def scripts(ledger):
    """Each stops at the effect that has its name."""
    single = {way: [write(f"before-{way}"), effect(ledger, way)] for way in [*REPEATED, *NOT_REPEATED]}
    return single | {
        "twin__chat": [call("twin__chat", message="earlier"), effect(ledger, "twin__chat")],
        "caught": [caught(write("caught")), write("after-caught")],
        "slow": [together(call("ledger__read", key="slow"), write("quick"), call("ledger__put", key="quicker"))],
        "inner": [write("outer"), nested(write("before-inner"), call("ledger__read", key="inner")), write("last")],
        "kv": [
            kv("swap", "lock", "mine"),
            kv("set", "colour", "red"),
            kv("get", "colour"),
            call("ledger__read", key="kv"),
        ],
        "file": [{"op": "write_file", "path": "out/once.txt", "text": "x"}, call("ledger__read", key="file")],
        "wasi": [{"op": "wasi_http", "url": ledger.at("by-wasi")}, call("ledger__read", key="wasi")],
    }


def planner(talking):
    """A model that answers by the conversation so far, as a real one would when it is asked twice."""

    def pieces():
        yield "Half a "
        talking.set()
        threading.Event().wait(60)

    def turn(request):
        match request.texts("user")[0], request.results:
            case "Book it", []:
                return use("ledger__write", key="booked") + use("ledger__write", key="paid")
            case "Talk", []:
                return use("ledger__write", key="talked")
            case "Talk", _ if not talking.is_set():
                return Turn(pieces())
            case "Talk", _:
                return say("A whole answer.")
        return say(" / ".join(request.results))

    return turn


@pytest.fixture(scope="module")
def after(tmp_path_factory, new_store):
    with Lab(tmp_path_factory.mktemp("interrupted")) as lab, Ledger() as ledger:
        talking = threading.Event()
        model = lab.model(*[planner(talking)] * 20)
        file = lab.write("out/once.txt", "")
        urls = {"books": lab.peer("mcp_ledger.py", ledger.url).url, "ledger": ledger.url}
        gateway = lab.serve(new_store() + model.config() + ledger.config() + CONFIG % urls)

        ledger.hold("paid", *scripts(ledger))
        tasks = {name: start(gateway, *steps) for name, steps in scripts(ledger).items()}
        tasks |= {text: gateway.a2a.start(text) for text in ("Book it", "Talk")}
        tasks["queued"] = start(gateway, write("queued"), context=tasks["inner"]["contextId"])
        tasks["elicited"] = gateway.a2a.send({"key": "signed"}, skill="books__sign")
        assert tasks["elicited"].state == "input-required"
        ledger.wait_for("paid", *scripts(ledger))
        eventually(talking.is_set)
        for name, output in [("slow", "did quick"), ("slow", "did quicker"), ("Book it", "did booked")]:
            wait_until_recorded(gateway, tasks[name], output)
        gateway.call("probe__kv", op="set", key="colour", value="blue")
        file.unlink()

        gateway = crash(lab, gateway)
        yield SimpleNamespace(
            gateway=gateway, ledger=ledger, model=model, file=file, task=lambda name: at_rest(gateway, tasks[name])
        )


@pytest.mark.parametrize("way", REPEATED)
def test_what_is_read_only_or_idempotent_is_repeated(after, way):
    assert results(after.task(way))[0] == f"did before-{way}"
    assert (after.ledger.count(f"before-{way}"), after.ledger.count(way)) == (1, 2)


@pytest.mark.parametrize("way", NOT_REPEATED)
def test_any_other_effect_is_not_repeated_and_its_outcome_is_unknown(after, way):
    assert after.task(way).failed("outcome-unknown")
    assert (after.ledger.count(f"before-{way}"), after.ledger.count(way)) == (1, 1)


def test_a_skill_may_go_on_after_an_unknown_outcome(after):
    unknown, later = results(after.task("caught"))
    assert unknown.startswith("ERROR outcome-unknown")
    assert later == "did after-caught"
    assert after.ledger.count("caught") == 1


def test_a_repeated_message_to_an_agent_has_the_same_id(after):
    assert results(after.task("twin__chat")) == ["did earlier", "did twin__chat"]
    sent = after.ledger.seen("earlier") + after.ledger.seen("twin__chat")
    earlier, first, second = (request.json["params"]["message"]["messageId"] for request in sent)
    assert earlier != first == second


def test_parallel_calls_that_ended_out_of_order_keep_their_results(after):
    assert results(after.task("slow")) == ["did slow|did quick|did quicker"]
    assert [after.ledger.count(key) for key in ("slow", "quick", "quicker")] == [2, 1, 1]


def test_a_nested_skill_resumes_where_it_was(after):
    assert "did inner" in results(after.task("inner"))[1]
    assert [after.ledger.count(key) for key in ("outer", "before-inner", "inner", "last")] == [1, 1, 2, 1]


def test_a_message_that_waited_for_its_context_still_runs_in_its_turn(after):
    assert results(after.task("queued")) == ["did queued"]
    paths = [request.path for request in after.ledger.requests]
    assert paths.index("/effects/last") < paths.index("/effects/queued")


def test_kv_is_neither_written_nor_read_again(after):
    assert results(after.task("kv")) == ["true", "null", '"red"', "did kv"]
    assert after.gateway.call("probe__kv", op="get", key="colour").data == {"value": "blue"}


def test_a_skill_that_used_wasi_files_fails_and_says_why(after):
    assert after.task("file").failed("outcome-unknown", "file")
    assert not after.file.exists()


def test_a_skill_that_used_wasi_http_goes_on_and_does_not_repeat_it(after):
    assert results(after.task("wasi")) == ['"did by-wasi"', "did wasi"]
    assert after.ledger.count("by-wasi") == 1


def test_the_model_keeps_its_finished_turns_and_hears_of_an_unknown_outcome(after):
    booked, paid = after.task("Book it").text.split(" / ")
    assert booked == "did booked"
    assert "may have taken effect" in paid
    assert [len(seen.results) for seen in after.model.seen if seen.texts("user") == ["Book it"]] == [0, 2]
    assert (after.ledger.count("booked"), after.ledger.count("paid")) == (1, 1)


def test_a_model_turn_that_was_cut_off_is_taken_again(after):
    assert after.task("Talk").text == "A whole answer."
    assert after.ledger.count("talked") == 1


def test_a_call_that_waited_for_an_upstreams_elicitation_fails(after):
    task = after.task("elicited")["id"]
    eventually(lambda: after.gateway.a2a.get(task).failed("outcome-unknown"))
    assert after.ledger.count("signed") == 1
