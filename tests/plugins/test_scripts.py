"""A `.js` or `.ts` file is a plugin, with no toolchain. `plugin build` puts the same source on the same engine."""

import hashlib
import json
import shutil
import tomllib

import pytest

from durability.ledger import Ledger
from durability.scripts import answer, at_rest, crash
from harness import NODE_BIN, ROOT, SDKS, Response, eventually, sandgate
from harness.guests import BUILD_TIMEOUT, build_plugin, run_toolchain, toolchain_path

TEMPLATES = ROOT / "sdk" / "templates"
RACER = ROOT / "tests" / "guests" / "racer"
LANGUAGES = {"javascript": "js", "typescript": "ts"}

WORDS = """\
/**
 * Counts the words,
 * even in a café.
 * @param {string} text The text.
 */
export function count(text) {
  return text.split(" ").length;
}
"""

KEEPER = """
import { kv } from "sandgate";
export const keep = () => kv.update("count", (count) => (count ?? 0) + 1);
"""

MANIFEST = """
name = "keeper"
version = "1.2.3"
needs.kv = true
config = { type = "object", properties.team = { type = "string" } }
"""


def asker(edition):
    return f'import {{ task }} from "sandgate";\nexport const ask = () => `{edition}: ${{task.ask("Go on?")}}`;'


def template(language, kind):
    return TEMPLATES / language / kind / f"plugin.{LANGUAGES[language]}"


@pytest.fixture(scope="module")
def ledger():
    with Ledger() as ledger:
        yield ledger


@pytest.fixture(scope="module")
def travel(module_lab):
    return SDKS["1.0"].agent(module_lab)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_skill_a_policy_and_a_translator_need_no_node(lab, travel, language):
    config = f"""
        plugins.words.source = "{template(language, "skill")}"
        policies = [{{ source = "{template(language, "policy")}", config.blocked = ["secret"] }}]
        upstreams.travel = {{ a2a = "{travel.url}", translator = "{template(language, "translator")}" }}
    """
    gateway = lab.serve(config, PATH="")
    assert gateway.tools()["words__count_words"]["description"] == "Counts the words in a text."
    assert gateway.call("words__count_words", text="one two three").text == "3"
    assert gateway.call("words__count_words", text=3).failed("invalid", "text")
    assert gateway.call("words__count_words", text="Secret").failed("denied", "may not mention secret")
    assert gateway.call("travel__ask", question="Why?").text == "echo: Answer briefly: Why?"


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_command_that_new_prints_answers_at_once(lab, language):
    printed = lab.cli("plugin", "new", "words", "--lang", language, PATH="").stderr
    steps = " && ".join(line for line in printed.splitlines() if line.startswith("  "))
    (lab.directory / "bin").mkdir()
    (lab.directory / "bin" / "sandgate").symlink_to(sandgate())
    assert lab.run(["/bin/sh", "-c", steps], PATH=lab.directory / "bin").stdout == "3\n"


def test_files_as_editors_save_them_are_read_alike(lab):
    saved = {
        "plain.js": WORDS.encode(),
        "module.mjs": WORDS.encode(),
        "windows.js": WORDS.replace("\n", "\r\n").encode("utf-8-sig"),
        "powershell.js": WORDS.replace("\n", "\r\n").encode("utf-16"),
        "shebang.js": f"#!/usr/bin/env node\n{WORDS}".encode(),
        "remark.js": f"{WORDS}// no line break follows".encode(),
        "tabs.mts": WORDS.replace("{string} ", "").replace("(text)", "(text:\tstring)").encode(),
        "spaced name.js": WORDS.encode(),
    }
    gateway = lab.serve(
        "".join(f'plugins.p{n}.source = "{lab.write(*file).name}"\n' for n, file in enumerate(saved.items()))
    )
    tools = gateway.tools()
    for number, file in enumerate(saved):
        tool = tools[f"p{number}__count"]
        assert tool["description"] == "Counts the words,\neven in a café.", file
        assert tool["inputSchema"]["properties"] == {"text": {"type": "string", "description": "The text."}}, file
        assert gateway.call(f"p{number}__count", text="a b").data == 2, file


def test_an_error_names_the_authors_line(lab):
    lab.write("oven.ts", "interface Dish {\n  name: string;\n}\nexport function bake(dish?: Dish) {\n  dish!.name;\n}")
    result = lab.cli("plugin", "run", "oven.ts", "bake")
    assert result.returncode == 1
    assert "TypeError" in result.stderr
    assert "oven.ts:5" in result.stderr


def test_the_top_level_runs_at_each_call_and_may_await(lab):
    lab.write(
        "fresh.js", "let calls = await 0;\nconst drawn = Math.random();\nexport const next = () => [++calls, drawn];"
    )
    gateway = lab.serve('plugins.fresh.source = "fresh.js"')
    first, second = (gateway.call("fresh__next").data for _ in range(2))
    assert (first[0], second[0], first[1] == second[1]) == (1, 1, False)


def test_the_manifest_beside_it_asks_and_only_the_config_grants(lab):
    script = lab.write("skills/store.js", KEEPER)
    lab.write("skills/store.toml", MANIFEST)
    digest = hashlib.sha256(script.read_bytes()).hexdigest()
    shown = lab.cli("plugin", "inspect", "skills/store.js").stdout
    assert all(words in shown for words in ("keeper 1.2.3", digest, "kv")), shown

    gateway = lab.serve("""
        plugins.bare.source = "skills/store.js"
        plugins.granted = { source = "skills/store.js", allow.kv = true }
        plugins.wrong = { source = "skills/store.js", config.team = 5 }
    """)
    assert gateway.call("bare__keep").failed("denied", "allow.kv")
    assert [gateway.call("granted__keep").data for _ in range(2)] == [1, 2]
    assert "team" in gateway.sources()["wrong"]["error"]


def test_add_names_it_by_its_file(lab):
    lab.write("words.js", WORDS)
    config = lab.write("sandgate.toml", "")
    assert lab.cli("plugin", "add", "words.js").returncode == 0
    assert tomllib.loads(config.read_text())["plugins"]["words"]["source"].endswith("words.js")
    assert lab.cli("call", "words__count", '{"text": "a b"}').stdout == "2\n"


def test_a_digest_is_that_of_the_file_here_or_at_a_url(lab):
    digest = hashlib.sha256(lab.write("words.js", WORDS).read_bytes()).hexdigest()
    lab.write("edited.js", WORDS + "\n")
    site = lab.web(lambda request: Response(WORDS) if request.path == "/words.js" else Response(status=404))
    sources = {"here": "words.js", "there": f"{site.url}/words.js", "edited": "edited.js"}
    gateway = lab.serve(
        "".join(f'plugins.{name} = {{ source = "{at}", sha256 = "{digest}" }}\n' for name, at in sources.items())
    )
    assert set(gateway.tools()) == {"here__count", "there__count"}
    assert digest in gateway.sources()["edited"]["error"]


def test_with_trusted_keys_it_needs_a_signature_of_its_bytes(lab):
    def cosign(*args):
        assert lab.run(["cosign", *args], PATH=toolchain_path(), COSIGN_PASSWORD="").returncode == 0

    names = ["signed", "unsigned", "edited"]
    for name in names:
        lab.write(f"{name}.js", WORDS + ("\n" if name == "edited" else ""))
    cosign("generate-key-pair")
    offline = ["--yes", "--use-signing-config=false", "--tlog-upload=false"]
    cosign("sign-blob", *offline, "--key", "cosign.key", "--bundle", "signed.js.sigstore.json", "signed.js")
    shutil.copy(lab.directory / "signed.js.sigstore.json", lab.directory / "edited.js.sigstore.json")

    plugins = "".join(f'plugins.{name}.source = "{name}.js"\n' for name in names)
    gateway = lab.serve(f'trusted_keys = ["cosign.pub"]\n{plugins}')
    assert list(gateway.tools()) == ["signed__count"]
    assert all("signature" in gateway.sources()[name]["error"] for name in names[1:])


def test_an_edit_is_taken_up_unless_it_breaks_the_script_or_its_manifest(lab):
    lab.write("keeper.js", KEEPER)
    gateway = lab.serve('plugins.keeper = { source = "keeper.js", config.team = 5 }')
    lab.write("keeper.js", KEEPER + WORDS)
    eventually(lambda: "keeper__count" in gateway.tools())

    lab.write("keeper.js", "\nexport function (")
    eventually(lambda: "line 2" in gateway.log.partition("Reload failed")[2])
    lab.write("keeper.toml", MANIFEST)
    lab.write("keeper.js", KEEPER)
    eventually(lambda: "team" in gateway.log.rpartition("Reload failed")[2])
    assert gateway.call("keeper__count", text="a b").data == 2
    lab.write("keeper.toml", MANIFEST.replace("string", "integer"))
    eventually(lambda: "keeper__count" not in gateway.tools())


def test_a_parked_task_ends_on_the_script_that_asked(lab):
    lab.write("asker.js", asker("old"))
    gateway = lab.serve('plugins.asker.source = "asker.js"')
    reloaded, restarted = (gateway.a2a.send({}, skill="asker__ask") for _ in range(2))
    lab.write("asker.js", asker("new"))
    eventually(lambda: "Reloaded" in gateway.log)
    assert answer(gateway, reloaded).text == "old: yes"

    gateway = crash(lab, gateway)
    assert answer(gateway, restarted).text == "old: yes"
    assert answer(gateway, gateway.a2a.send({}, skill="asker__ask")).text == "new: yes"
    assert lab.cli("tasks", "replay", restarted["id"]).returncode == 0
    differing = lab.cli("tasks", "replay", restarted["id"], "--plugin", "asker.js")
    assert (differing.returncode, "new: yes" in differing.stdout + differing.stderr) == (1, True)


def test_run_puts_a_stand_in_tool_behind_a_policy(lab):
    def run(*args):
        return lab.cli("plugin", "run", "guard.js", *args)

    lab.write(
        "guard.js",
        """
        export function beforeCall(entry, { arguments: { path } }) {
          if (path === ".env") return { deny: `${entry.id} may not read that.` };
          if (path === "bills") return { confirm: "It is private." };
        }
        export const afterCall = (entry, call, { text }) => (text ? text.toUpperCase() : undefined);
        """,
    )
    assert json.loads(run("files__read", '{"path": "a"}').stdout) == {"path": "a"}
    assert run("files__read", '{"path": "a"}', "--result", "quiet").stdout == "QUIET\n"
    denied = run("files__read", '{"path": ".env"}')
    assert (denied.returncode, "files__read may not read that." in denied.stderr) == (1, True)
    held = run("files__read", '{"path": "bills"}')
    assert (held.returncode, held.stdout, "--yes" in held.stderr) == (1, "", True)
    assert json.loads(run("files__read", '{"path": "bills"}', "--yes").stdout) == {"path": "bills"}


def test_run_puts_a_stand_in_agent_behind_a_translator(lab):
    def run(*args):
        return lab.cli("plugin", "run", "skills.js", *args).stdout

    lab.write(
        "skills.js",
        """
        const inputSchema = { type: "object" };
        export const toolsFor = ({ card }) => card.skills.map(({ id }) => ({ name: id, inputSchema }));
        export const messageFor = (agent, tool, call) => `${tool.name} ${call.arguments.city}`;
        """,
    )
    lab.write("card.json", json.dumps({"skills": [{"id": "book", "name": "Book", "description": "", "tags": []}]}))
    assert run("ask", '{"city": "Oslo"}') == "ask Oslo\n"
    assert run("book", '{"city": "Oslo"}', "--card", "card.json") == "book Oslo\n"
    assert json.loads(run("ask", "{}", "--result", '{"booked": true}')) == {"booked": True}


@pytest.mark.timeout(BUILD_TIMEOUT)
def test_build_takes_in_an_npm_package_and_stays_under_two_megabytes(lab):
    lab.cli("plugin", "new", "spans", "--lang", "typescript")
    project = lab.directory / "spans"
    shutil.copytree(NODE_BIN.parent / "ms", project / "node_modules" / "ms")
    lab.write("spans/plugin.ts", 'import ms from "ms";\nexport const read = (text: string) => ms(text);')
    assert "plugin build" in lab.cli("plugin", "run", "spans/plugin.ts", "read").stderr

    run_toolchain([sandgate(), "plugin", "build"], project)
    assert (project / "spans.wasm").stat().st_size < 2_000_000
    result = lab.cli("plugin", "run", "spans/spans.wasm", "read", '{"text": "2 days"}', PATH="")
    assert result.stdout == "172800000\n"


def serve_racer(lab, ledger, engine):
    source = RACER / "plugin.js" if engine == "quickjs" else build_plugin(RACER, engine)
    return lab.serve(f'plugins.racer = {{ source = "{source}", allow.http = ["{ledger.url}"] }}')


@pytest.mark.timeout(BUILD_TIMEOUT)
@pytest.mark.parametrize(("engine", "order"), [("quickjs", ["slow", "quick"]), ("starlingmonkey", ["quick", "slow"])])
def test_fetches_that_raced_replay_in_their_order_and_are_not_sent_again(lab, ledger, engine, order):
    """A script's requests settle in the order made. Those of `wasi:http` settle as they come, which is journaled."""
    gateway = serve_racer(lab, ledger, engine)
    ledger.hold(f"{engine}-slow")
    task = gateway.a2a.start({"url": ledger.at(engine)}, skill="racer__race")
    ledger.wait_for(f"{engine}-slow", f"{engine}-quick" if engine == "quickjs" else f"{engine}-first")
    ledger.release(f"{engine}-slow")
    assert at_rest(gateway, task).status_text == "[racer] Go on?"

    pages = answer(crash(lab, gateway), task).data
    assert pages == [f"did {engine}-{page}" for page in order]
    assert ledger.counts(f"{engine}-") == {f"{engine}-{key}": 1 for key in [*order, "first", "before", "after"]}
    assert ledger.seen(f"{engine}-before")[0].body.decode() == ",".join(pages)
    assert lab.cli("tasks", "replay", task["id"]).stdout.startswith("The replay matches")


@pytest.mark.timeout(BUILD_TIMEOUT)
@pytest.mark.parametrize("engine", ["quickjs", "starlingmonkey"])
def test_a_post_that_a_crash_cut_short_is_not_sent_again(lab, ledger, engine):
    gateway, key = serve_racer(lab, ledger, engine), f"cut-{engine}"
    ledger.hold(key)
    task = gateway.a2a.start({"url": ledger.at(key)}, skill="racer__post")
    ledger.wait_for(key)
    assert at_rest(crash(lab, gateway), task).text.startswith("failed: ")
    assert ledger.count(key) == 1


@pytest.mark.timeout(BUILD_TIMEOUT)
def test_starlingmonkey_has_the_web_apis_that_the_small_engine_lacks(lab):
    def digest(source):
        return lab.cli("plugin", "run", source, "digest", '{"text": "abc"}')

    assert digest(build_plugin(RACER, "starlingmonkey")).stdout == f"{hashlib.sha256(b'abc').digest()[0]}\n"
    assert "Blob" in digest(RACER / "plugin.js").stderr
