"""What a Python author counts on: time zones, late imports, unit tests, and quick builds that name what is wrong."""

import importlib.util
import resource
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from io import BytesIO
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from harness import ROOT, python, sandgate
from harness.guests import BUILD_TIMEOUT, run_toolchain, toolchain_path

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT)

PLUGIN = """
import importlib
import os
import random
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import yaml
from sandgate import Json, tool

TOKYO = ZoneInfo("Asia/Tokyo")
WORDS = Path(__file__).with_name("words.txt").read_text()


@tool
def evaluate(module: str, expression: str) -> str:
    return str(eval(expression, globals() | {"m": importlib.import_module(module)}))


@tool
def offsets(zone: str) -> Json:
    from dateutil import tz

    days = [datetime(2031, month, 1) for month in (1, 7)]
    return [[f"{day.replace(tzinfo=each):%z}" for day in days] for each in (ZoneInfo(zone), tz.gettz(zone))]


@tool
def greet() -> str:
    from helpers.greeting import GREETING

    return GREETING


@tool
def validate() -> str:
    import pydantic

    return pydantic.BaseModel.__name__
"""


def new(lab, kind="skill") -> Path:
    result = lab.cli("plugin", "new", "words", "--lang", "python", "--kind", kind)
    assert result.returncode == 0, result.stderr
    return lab.directory / "words"


def build(lab) -> subprocess.CompletedProcess[str]:
    command = [sandgate(), "plugin", "build", lab.directory / "words"]
    return subprocess.run(
        command, env=lab.environment(PATH=toolchain_path()), capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="module")
def built(module_lab):
    project = new(module_lab)
    module_lab.write("words/plugin.py", PLUGIN)
    module_lab.write("words/words.txt", "one two")
    module_lab.write("words/helpers/greeting.py", 'from sandgate import runtime\nGREETING = runtime.config()["say"]')
    module_lab.write("words/deploy.py", 'PASSWORD = "open-sesame"')
    result = build(module_lab)
    assert result.returncode == 0, result.stderr
    run_toolchain([sandgate(), "plugin", "inspect", "words.wasm"], project)
    return result


@pytest.fixture(scope="module")
def gateway(module_lab, built):
    return module_lab.serve(
        'plugins.py = { source = "words/words.wasm", config.say = "hello", allow.env.COLOUR = "red" }'
    )


def evaluate(gateway, module, expression="m.__name__"):
    return gateway.call("py__evaluate", module=module, expression=expression)


@pytest.mark.parametrize(
    ("zone", "offsets"), [("Europe/Berlin", ["+0100", "+0200"]), ("Australia/Sydney", ["+1100", "+1000"])]
)
def test_a_time_zone_needs_no_folder(gateway, zone, offsets):
    assert gateway.call("py__offsets", zone=zone).data == [offsets, offsets]


@pytest.mark.parametrize(
    ("module", "expression", "value"),
    [
        ("datetime", "datetime(2030, 1, 1, tzinfo=TOKYO).isoformat()", "2030-01-01T00:00:00+09:00"),
        ("zoneinfo", "'Africa/Lagos' in m.available_timezones()", "True"),
        ("dateutil.tz", "m.gettz('Europe/Atlantis')", "None"),
        ("dateutil.tz", "datetime(2030, 1, 1, tzinfo=m.gettz('UTC+3')).utcoffset()", "3:00:00"),
        ("dateutil.parser", "m.parse('3 May 2030').date()", "2030-05-03"),
        ("datetime", "datetime.strptime('3 May 2030', '%d %B %Y').date()", "2030-05-03"),
        ("codecs", "'€'.encode('cp1252') + '日'.encode('shift_jis')", r"b'\x80\x93\xfa'"),
        ("codecs", "'bücher.example'.encode('idna')", "b'xn--bcher-kva.example'"),
        ("statistics", "m.median([1, 5, 9])", "5"),
        ("email", "m.message_from_string('To: ada')['to']", "ada"),
        ("xml.etree.ElementTree", "m.fromstring('<a b=\"c\"/>').get('b')", "c"),
        ("importlib.util", "m.find_spec('absent')", "None"),
        ("yaml", "yaml.safe_load('a: 1')", "{'a': 1}"),
        ("os", "WORDS, os.environ['COLOUR']", "('one two', 'red')"),
    ],
)
def test_a_call_can_import(gateway, module, expression, value):
    assert evaluate(gateway, module, expression).text == value


def test_a_module_that_a_function_imports_runs_in_the_call(gateway):
    assert gateway.call("py__greet").text == "hello"


def test_each_call_has_its_own_random_numbers(gateway):
    assert evaluate(gateway, "random", "m.random()").text != evaluate(gateway, "random", "m.random()").text


@pytest.mark.parametrize(
    ("module", "expression", "advice"),
    [
        ("deploy", "m.PASSWORD", "write `import deploy` in plugin.py"),
        ("ssl", "m", "Python for WebAssembly has no `_ssl`"),
        ("zoneinfo", "m.ZoneInfo('Europe/Atlantis')", "No time zone found with key Europe/Atlantis"),
        ("socket", "m.getaddrinfo('localhost', 80)", "sandgate.http"),
    ],
)
def test_what_is_missing_is_not_taken_for_a_refused_folder(gateway, module, expression, advice):
    detail = evaluate(gateway, module, expression).body["detail"]
    assert advice in detail
    assert "allow.read" not in detail


def test_a_file_of_the_project_is_read_when_it_is_built(gateway):
    reply = evaluate(gateway, "os", "Path(__file__).with_name('words.txt').read_text()")
    assert reply.failed("failed", "read this at the top of plugin.py")


def test_native_code_that_a_function_imports_is_named(built, gateway):
    assert "The package pydantic_core has native code" in built.stderr
    assert "PyYAML" not in built.stderr, "it does without"
    assert gateway.call("py__validate").failed("failed", "pydantic_core has native code")


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("from pydantic import BaseModel", "The package pydantic_core has native code"),
        ("from cryptography.fernet import Fernet", "The package cryptography has native code"),
        ("import absent", ".venv/bin/pip install"),
        ("from sandgate import kv\nkv.get('a')", "call the host from a function"),
        ("import yaml\n1 / 0", 'plugin.py", line 2'),
        ("raise SystemExit(0)", "SystemExit"),
    ],
)
def test_a_build_says_why_the_plugin_cannot_be_imported(lab, source, complaint):
    project = new(lab)
    lab.write("words/plugin.py", source)
    result = build(lab)
    assert result.returncode != 0
    assert complaint in result.stderr
    assert ("native code" in result.stderr) == ("native code" in complaint)
    assert not list(project.glob("*.wasm"))


@pytest.mark.usefixtures("built")
def test_an_edit_does_not_build_the_interpreter_again(lab):
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    new(lab)
    before = spent()
    result = build(lab)
    assert (result.returncode, result.stderr) == (0, "")
    assert spent() - before < 15


@pytest.mark.parametrize("kind", ["skill", "policy", "translator"])
def test_a_new_project_passes_its_own_test(lab, kind):
    assert "1 passed" in run_toolchain([python().with_name("pytest")], new(lab, kind))


def test_a_unit_test_has_kv_and_config_and_replaces_the_rest(lab):
    project = new(lab)
    lab.write(
        "words/test_plugin.py",
        """
        import pytest
        from sandgate import Failure, ToolCall, a2a, conversation, http, kv, llm, mcp, runtime, task, testing, tools

        @pytest.mark.parametrize("again", range(2))
        def test_each_test_starts_empty(again):
            assert (list(kv.keys()), runtime.config()) == ([], {})
            testing.config["team"] = "support"
            for number in range(300):
                kv.set(f"n{number:03}", number)
            kv.remove("n000")
            assert kv.update("n001", lambda count: count + 1) == kv.get("n001") == 2
            assert (len(list(kv.keys("n"))), runtime.config()) == (299, {"team": "support"})

        def test_what_needs_no_gateway(caplog):
            runtime.log("careful", "warn")
            task.progress("halfway")
            assert "careful" in caplog.text
            assert runtime.now().year > 2020 and len(runtime.random_bytes(3)) == 3

        CALLS = {
            "http.send": lambda: http.get("https://api.example.com"),
            "task.ask": lambda: task.ask("Why?", int),
            "task.emit": lambda: task.emit({"a": 1}),
            "task.caller": lambda: task.caller(),
            "conversation.reach": lambda: conversation.reach(),
            "tools.call_all": lambda: tools.call_all([ToolCall("a")]),
            "mcp.call_tool": lambda: mcp.call_tool("a", "b"),
            "a2a.send": lambda: a2a.send("a", "Hello"),
            "llm.complete": lambda: llm.complete(["Hello", llm.ToolResponse("1", Failure("No.", "denied"))]),
        }

        @pytest.mark.parametrize("name", CALLS)
        def test_the_rest(monkeypatch, name):
            with pytest.raises(NotImplementedError, match=f'monkeypatch.setattr."sandgate.{name}"'):
                CALLS[name]()
            monkeypatch.setattr(f"sandgate.{name}", lambda *args, **options: "replaced")
            assert CALLS[name]() == "replaced"
        """,
    )
    assert "12 passed" in run_toolchain([python().with_name("pytest")], project)


def test_a_slim_zone_says_the_same_in_the_formats_first_version(lab):
    """The `tzdata` package has slim files, and so have some systems."""
    spec = importlib.util.spec_from_file_location("tzif", ROOT / "sdk" / "python" / "sandgate" / "_tzif.py")
    tzif = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tzif)
    zic = shutil.which("zic") or "/usr/sbin/zic"
    run_toolchain([zic, "-b", "slim", "-d", lab.directory, "/usr/share/zoneinfo/tzdata.zi"], lab.directory)
    moments = [datetime(1950, 1, 1, tzinfo=UTC) + timedelta(days=97 * step) for step in range(330)]
    moments += (datetime(2031, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(365 * 24))
    for name in ("Europe/Berlin", "Europe/Dublin", "America/Nuuk", "Australia/Lord_Howe", "Asia/Kolkata", "Etc/GMT+3"):
        slim = (lab.directory / name).read_bytes()
        old, exact = (ZoneInfo.from_file(BytesIO(data)) for data in (tzif.with_first_version(slim), slim))
        for moment in moments:
            assert moment.astimezone(old).replace(tzinfo=None) == moment.astimezone(exact).replace(tzinfo=None), name
