"""An ordinary slip in a program or a script gets an error. It never gives a wrong call, or lets one through."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from durability.ledger import Ledger
from harness import eventually

CONFIG = """
    plugins.code = { source = "builtin:code", allow.tools = ["*"], allow.http = ["${LEDGER}"] }
    plugins.own.source = "own.js"
    upstreams.ledger = { openapi = "${LEDGER}/openapi.json", base_url = "${LEDGER}" }
"""
OWN = """
import { Failure } from "sandgate";
/** @param {unknown} value */
export const echo = (value) => ({ value });
export function down() { throw new Failure("It is down.", "unavailable"); }
"""
LATER = """
import { kv } from "sandgate";
/** @param {number} millis */
export function keep(millis) { setTimeout(() => kv.set("kept", millis), millis); return "soon"; }
export const kept = () => kv.get("kept");
/** @param {string} url */
export function post(url) { setTimeout(() => fetch(url, { method: "POST" }), 10); return "soon"; }
export function watched() { setTimeout(() => { throw new Error("Too slow"); }, 5000); }
export function guarded() {
  setInterval(() => {}, 10);
  return Promise.race(["done", new Promise((_, fail) => setTimeout(fail, 3_600_000))]);
}
"""


@pytest.fixture(scope="module")
def ledger():
    with Ledger() as ledger:
        yield ledger


@pytest.fixture(scope="module")
def run(module_lab, ledger):
    module_lab.write("own.js", OWN)
    gateway = module_lab.serve(CONFIG, LEDGER=ledger.url)
    return lambda code: gateway.call("code__run", code=code)


def test_an_id_written_without_its_n_is_refused(run):
    assert run("await tools.own__echo({ value: 1234567890123456789 })").failed("failed", "bigint")
    assert run("""return `${JSON.parse("[1234567890123456789]")[0]}`""").text == "1234567890123456789"


@pytest.mark.parametrize(
    ("collection", "expected"),
    [
        ("new Set(['a', 'b', 'a'])", ["a", "b"]),
        ("new Map([['ann', new Set([1])], ['bob', {}]])", {"ann": [1], "bob": {}}),
        ("new Map([[[1], 'one']])", [[[1], "one"]]),
        ("[1, 2].values()", [1, 2]),
    ],
)
def test_a_collection_is_not_emptied_in_a_result_or_an_argument(run, collection, expected):
    assert run(f"return {{ value: {collection} }}").data == {"value": expected}
    assert run(f"return tools.own__echo({{ value: {collection} }})").data == {"value": expected}


def test_a_failure_after_an_effect_names_it_and_invites_no_retry(run):
    assert run("await tools.own__down()").failed("unavailable", "It is down.")
    reply = run("await tools.ledger__write({ key: 'charge' }); await tools.own__down()")
    assert reply.failed("failed", "would run again with the program: ledger__write")


def test_a_failure_counts_what_the_other_branches_went_on_to_do(run, ledger):
    branch = "tools.ledger__write({ key: 'branch-1' }).then(() => tools.ledger__write({ key: 'branch-2' }))"
    assert run(f"await Promise.all([tools.own__down(), {branch}])").failed("failed", "ledger__write (2 times)")
    assert ledger.counts("branch-") == {"branch-1": 1, "branch-2": 1}


def test_work_behind_a_timer_is_done_before_the_call_ends_and_not_before_its_time(run, ledger):
    code = """
        const start = Date.now();
        [1, 2].forEach(async (n) => {
            await new Promise((resolve) => setTimeout(resolve, n * 200));
            console.log(new Date() - start >= n * 200 - 5);
            await tools.ledger__write({ key: `late-${n}` });
        });
        return "sent";
    """
    began = time.monotonic()
    assert run(code).parts == [{"text": "sent"}, {"text": "Logs:\ntrue\ntrue"}]
    assert time.monotonic() - began >= 0.39
    assert ledger.counts("late-") == {"late-1": 1, "late-2": 1}


def test_a_scripts_tool_waits_for_its_timers_too(lab, ledger):
    lab.write("later.js", LATER)
    config = 'plugins.later = { source = "later.js", allow = { kv = true, http = ["${LEDGER}"] } }'
    gateway = lab.serve(config, LEDGER=ledger.url)
    assert gateway.call("later__guarded").text == "done"

    began = time.monotonic()
    assert gateway.call("later__keep", millis=300).text == "soon"
    assert time.monotonic() - began >= 0.3
    assert gateway.call("later__kept").data == 300
    assert gateway.call("later__post", url=ledger.at("posted")).text == "soon"
    assert ledger.count("posted") == 1
    assert gateway.call("later__watched").failed("failed", "Too slow", "timer", "clear it")
    assert gateway.call("later__keep", millis=3_600_000).failed("failed", "timer", "limits.time", "clear the timer")


@pytest.mark.parametrize(
    "guard",
    [
        "AbortSignal.timeout(HOUR)",
        "const controller = new AbortController(); setTimeout(() => controller.abort(), HOUR)",
        "await Promise.race([tools.own__echo({ value: 1 }), new Promise((_, fail) => setTimeout(fail, HOUR))])",
        "await Promise.race([1, new Promise((end) => setTimeout(end, HOUR)).then(() => { throw new Error(); })])",
    ],
)
def test_a_timer_that_only_guards_neither_delays_nor_fails_a_call(run, guard):
    assert run(f"const HOUR = 3_600_000; {guard}; return 'done'").parts == [{"text": "done"}]


def test_an_interval_stops_with_a_program_unless_that_returns_nothing(run, ledger):
    tick = "tools.ledger__write({ key: 'tick' }); if (++n === 3) clearInterval(id);"
    code = f"let n = 0; const id = setInterval(() => {{ {tick} }}, 10)"
    assert "An interval was stopped" in run(f"{code}; return 'started'").text
    assert ledger.count("tick") == 0
    assert "interval" not in run(code).text
    assert ledger.count("tick") == 3
    assert "An interval was stopped" in run("setInterval(() => {}, 1000)").text


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("setTimeout(() => tools.own__echo({ value: 1 }).catch(() => {}), 3_600_000)", ["timer", "limits.time"]),
        ("(function again() { setTimeout(again, 1000); })()", ["Timers kept setting timers", "clearTimeout"]),
        ("setTimeout(() => { throw new Error('Too slow'); }, 5000)", ["Too slow", "timer", "clear it"]),
        ("setTimeout(() => tools.own__echo({ value: 1 }), 10); throw new Error('No')", ["No", "did not fire"]),
    ],
)
def test_a_timer_that_cannot_be_seen_through_is_named_in_the_failure(run, code, words):
    assert run(f"{code}; return 'sent'").failed("failed", *words)


def test_a_timer_fires_between_calls(run):
    code = "let stop; setTimeout(() => stop = true, 1); while (!stop) await tools.own__echo({ value: 1 }); return 'ok'"
    assert run(code).text == "ok"


def test_half_an_emoji_fails_nothing(run):
    reply = run(
        r"const cut = 'a😀'.slice(0, 2); return [cut, '\\ud83d', (await tools.own__echo({ value: cut })).value]"
    )
    assert reply.data == ["a\ufffd", r"\ud83d", "a\ufffd"]


def test_fetch_works_after_a_long_computation(run, ledger):
    code = f"for (let n = 0; n < 3e5; n++); return (await fetch('{ledger.at('busy')}')).status"
    assert run(code).data == 200


def test_a_slow_call_keeps_no_other_of_its_batch_waiting(run, ledger):
    ledger.hold("wide-0")
    code = "await Promise.all(Array.from({ length: 40 }, (_, n) => tools.ledger__write({ key: `wide-${n}` })))"
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(run, code)
        eventually(lambda: len(ledger.counts("wide-")) == 40)
        ledger.release("wide-0")
        assert reply.result().status == 200


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("export function before_call() {}\nexport function afterCall() {}", "the hook is called beforeCall"),
        ("export const beforeCall = {}.misspelt;", "beforeCall is no function"),
        (
            "const check = async () => { throw new Error('no way'); };\nexport function beforeCall() { check(); }",
            "no way",
        ),
        ("export function beforeCall() { setTimeout(() => { throw new Error('no way'); }, 10); }", "no way"),
        ("export const beforeCall = (_, call) => void [1234567890123456789].includes(call.arguments.id);", "bigint"),
    ],
)
def test_a_policy_with_a_slip_lets_nothing_through(lab, source, words):
    lab.write("guard.js", source)
    result = lab.cli("plugin", "run", "guard.js", "mail__send", '{"to": "ann"}')
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert words in result.stderr


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("export function f(a: { id: string } & { id?: string }) {}", "plugin build"),
        ("const L = ['a'];\nexport function f(a: typeof L) {}", "plugin build"),
        ("export function f(a: {\n/** @minimum few */ n: number }) {}", "`@minimum` needs a number"),
        ("enum E { A = 1 }\nenum E { B = 2 }\nexport function f() {}", "SyntaxError"),
    ],
)
def test_what_would_be_read_wrongly_is_refused(lab, source, words):
    lab.write("slip.ts", source)
    result = lab.cli("plugin", "run", "slip.ts", "f")
    assert result.returncode != 0
    assert words in result.stderr


def test_a_comment_is_its_own_functions_alone(lab):
    lab.write("two.js", "/** Tells @alice of it. @readOnly */\nexport const get = () => 1, wipe = () => 2;")
    get, wipe = json.loads(lab.cli("--json", "plugin", "inspect", "two.js").stdout)["tools"]
    assert (get["description"], wipe["description"]) == ("Tells @alice of it.", "")
    assert ['"readOnlyHint": true' in json.dumps(tool) for tool in (get, wipe)] == [True, False]


def test_an_edit_that_keeps_size_and_time_is_taken_up(lab):
    script = lab.write("digit.js", "export const get = () => 1;")
    gateway, before = lab.serve('plugins.digit.source = "digit.js"'), script.stat()
    assert gateway.call("digit__get").data == 1
    edited = lab.write("next.js", "export const get = () => 2;")
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    edited.replace(script)
    eventually(lambda: gateway.call("digit__get").data == 2)
