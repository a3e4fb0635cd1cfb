"""Each mistake of an operator gives one clear sentence, and one bad source never stops the rest."""

import pytest

from harness import Response, refuse

CORE_MODULE = b"\0asm\x01\0\0\0"

# Each source's name, and what its error has to mention.
BROKEN = {
    "absent": "no-such-program",
    "quitter": "no licence found",
    "mcp_down": "127.0.0.1",
    "a2a_down": "127.0.0.1",
    "locked": "401",
    "website": "card",
    "text": "component",
    "module": "component",
    "lost": "lost.wasm",
}


@pytest.fixture(scope="module")
def gateway(module_lab):
    module_lab.write("text.wasm", "<html>Not found</html>")
    module_lab.write("module.wasm", CORE_MODULE)
    locked = module_lab.web(lambda _: Response("Who are you?", 401))
    website = module_lab.web(lambda _: Response("<html>Welcome</html>", headers={"Content-Type": "text/html"}))
    return module_lab.serve(f"""
        upstreams.absent.command = "no-such-program"
        upstreams.quitter = {{ command = "${{PYTHON}}", args = ["-c", "raise SystemExit('no licence found')"] }}
        upstreams.mcp_down.mcp = "{module_lab.dead_url()}/mcp"
        upstreams.a2a_down.a2a = "{module_lab.dead_url()}"
        upstreams.locked.mcp = "{locked.url}/mcp"
        upstreams.website.a2a = "{website.url}"
        plugins.text.source = "text.wasm"
        plugins.module.source = "module.wasm"
        plugins.lost.source = "lost.wasm"
        plugins.calc.source = "builtin:calc"
    """)


@pytest.mark.parametrize(("name", "cause"), BROKEN.items())
def test_a_broken_source_is_one_sentence_with_its_name_and_cause(gateway, name, cause):
    source = gateway.sources()[name]
    assert not source["ready"]
    assert name in source["error"]
    assert cause in source["error"]
    assert "\n" not in source["error"]
    assert len(source["error"]) < 400


def test_the_healthy_source_still_serves(gateway):
    assert gateway.call("calc__evaluate", expression="6 * 7").text == "42"


def test_a_call_to_a_source_that_is_down_says_so(gateway):
    assert gateway.call("mcp_down__anything").failed("unavailable", "mcp_down")


@pytest.mark.usefixtures("gateway")
def test_check_reports_every_broken_source(module_lab):
    result = module_lab.cli("check")
    assert result.returncode == 1
    for name, cause in BROKEN.items():
        assert any(name in line and cause in line for line in (result.stdout + result.stderr).splitlines()), name


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('[agent]\nname = "A"\nmodle = "ollama:x"', ["modle", "model", "3"]),
        ('[plugins.a]\nsource = "builtin:calc"\nallow.htpp = []', ["htpp", "http", "3"]),
        ("\n[agent", ["sandgate.toml", "2"]),
        ('agent.max_steps = "many"', ["max_steps", "line 1"]),
        ('callers.a.key = "${NO_SUCH_TOKEN}"', ["NO_SUCH_TOKEN"]),
        ('plugins.a = { source = "builtin:calc", limits.cpu = "fast" }', ["fast"]),
        ("plugins.a.config = {}", ["source"]),
        ('upstreams.empty.timeout = "1s"', ["empty"]),
        ('agent.model = "nowhere:big"', ["nowhere"]),
        ('callers.a = { key = "k" }\ncallers.b.key = "k"', ["callers"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_wrong_config_is_one_sentence_and_exit_2(lab, config, words):
    lab.write("sandgate.toml", config)
    result = lab.cli("check")
    assert (result.returncode, result.stdout) == (2, "")
    (sentence,) = result.stderr.strip().splitlines()
    assert [word for word in words if word not in sentence] == [], sentence


def test_a_missing_config_file_is_named(lab):
    result = lab.cli("tools", "--config", "elsewhere.toml")
    assert result.returncode == 2
    assert "elsewhere.toml" in result.stderr


def test_a_port_in_use_is_named(lab):
    taken = f"127.0.0.1:{lab.web(lambda _: Response()).server_port}"
    result = lab.cli("serve", "--listen", taken)
    assert result.returncode != 0
    assert taken in result.stderr


def test_an_unreachable_model_fails_the_check_and_the_task(lab):
    gateway = lab.serve('agent.model = "ollama:tiny"', OLLAMA_HOST=(url := lab.dead_url()))
    assert gateway.a2a.send("Hello").failed("unavailable", "ollama", url.removeprefix("http://"))
    assert lab.cli("check", OLLAMA_HOST=url).returncode == 1


def test_a_model_that_refuses_ends_chat_with_its_reason(lab):
    lab.write("sandgate.toml", lab.model(refuse(401, "Incorrect API key provided")).config())
    result = lab.cli("chat", "-p", "Hello")
    assert (result.returncode, result.stdout.strip()) == (1, "")
    assert "Incorrect API key provided" in result.stderr


def test_a_nested_call_to_a_source_that_is_down_needs_no_second_instance(lab):
    config = """
        sandbox.instances = 1
        upstreams.down.mcp = "${DOWN}"
        plugins.probe = { source = "${PROBE}", allow.tools = ["down__*"] }
        policies = [{ source = "builtin:rules", config.hide = ["probe__count"] }]
    """
    gateway = lab.serve(config, DOWN=lab.dead_url())
    catalog = gateway.tools()
    assert gateway.call("probe__call", name="down__anything").failed("unavailable", "down")
    assert gateway.tools() == catalog
