"""A gateway that runs on `cleverchatty_config.json` honours its keys."""

import json
import signal

import pytest

from harness import free_port, sandgate, say, use
from migration import cleverchatty
from migration.cleverchatty import CONFIG_NAME, Cli, stdio


def test_run_takes_its_address_card_and_log_file_from_the_folder(lab):
    address = f"127.0.0.1:{free_port()}"
    settings = {
        "enabled": True,
        "listen_host": address,
        "url": f"http://{address}/office/",
        "title": "Secretary",
        "description": "Runs the office.",
        "organization": "Acme",
        "chat_skill_name": "Ask",
        "chat_skill_description": "Takes any question.",
    }
    config = {"model": "mock:any", "log_file_path": "agent.log", "a2a_settings": settings}
    log = lab.write("office/agent.log", "An earlier line\n")
    lab.write(f"office/{CONFIG_NAME}", json.dumps(config))

    gateway = lab.ready(lab.spawn("sandgate", [sandgate(), "run", "--directory", "office"]))

    card = gateway.get("/office/.well-known/agent.json")
    assert gateway.url == f"http://{address}"
    assert (card["name"], card["description"]) == ("Secretary", "Runs the office.")
    assert (card["url"].rstrip("/"), card["provider"]["organization"]) == (f"http://{address}/office", "Acme")
    assert [(skill["name"], skill["description"]) for skill in card["skills"]] == [("Ask", "Takes any question.")]
    assert Cli(gateway, path="/office/").prompt("Hello") == "FAKE_RESPONSE:Hello"
    assert gateway.stop() == 0
    earlier, *appended = log.read_text().splitlines()
    assert earlier == "An earlier line"
    assert appended


def test_every_kind_of_tools_server_is_reached(lab):
    http, sse = lab.peer("mcp_shop.py", "http"), lab.peer("mcp_shop.py", "sse")
    servers = {
        "Front_Desk": stdio("mcp_desk.py", "${LITERAL}", env={"DESK_USER": "{AGENT_ID}"}),
        "listed": {"url": f"{http.url}/mcp", "headers": ["X-Token: a:b"]},
        "mapped": {"url": f"{sse.url}/sse", "transport": "sse", "headers": {"X-Token": "c"}},
        "expert": {"endpoint": cleverchatty.Server(lab).url},
        "retired": {"command": "no-such-program", "disabled": True},
    }
    gateway = cleverchatty.serve(lab, agent_id="secretary", tools_servers=servers).as_operator()

    desk = gateway.call("Front_Desk__whoami").data
    assert (desk["arguments"], desk["user"]) == (["${LITERAL}"], "secretary")
    assert gateway.call("listed__header", name="x-token").text == "a:b"
    assert gateway.call("mapped__header", name="x-token").text == "c"
    assert gateway.call("expert__ai_chat", message="hello").text == "heard hello"
    assert "retired" not in gateway.sources()


@pytest.mark.parametrize(
    ("provider", "base_path", "header", "value"),
    [("openai", "/v1", "Authorization", "Bearer my-key"), ("anthropic", "", "X-Api-Key", "my-key")],
)
def test_a_provider_gets_its_key_at_its_address(lab, provider, base_path, header, value):
    model = lab.model(say("Hi."))
    config = {"model": f"{provider}:large:2", provider: {"apikey": "my-key", "base_url": model.url + base_path}}
    lab.write("config.json", json.dumps(config))

    result = lab.cli("chat", "--config", "config.json", "-p", "Hello")

    assert result.stdout == "Hi.\n", result.stderr
    assert (model.seen[0].http.headers[header], model.seen[0].http.json["model"]) == (value, "large:2")


def test_the_window_drops_old_turns_and_keeps_the_instruction(lab):
    model = lab.model(say("1"), say("2"), say("3"))
    instruction = "You are {AGENT_ID}, talking to {CLIENT_AGENT_ID}."
    cli = Cli(cleverchatty.serve(lab, model, agent_id="secretary", system_instruction=instruction, message_window=2))

    for prompt in ("one", "two", "three"):
        cli.send(prompt)

    assert model.seen[2].turns == [
        ("system", "You are secretary, talking to ada."),
        ("user", "two"),
        ("assistant", "2"),
        ("user", "three"),
    ]


def test_the_mock_model_echoes_and_calls_a_tool_by_number(lab):
    cli = Cli(cleverchatty.serve(lab, tools_servers={"desk": stdio("mcp_desk.py")}))

    assert cli.send("Hello") == "FAKE_RESPONSE:Hello"
    assert cli.send("tool:1:a:b") == "FAKE_ANALYSED_RESPONSE:echo: a:b"


def test_a_cleverchatty_upstream_gets_the_skill_the_ids_and_one_conversation(lab):
    expert = cleverchatty.Server(lab)
    model = lab.model(use("expert__ai_chat", message="rain?"), use("expert__ai_chat", message="snow?"), say("No."))
    entry = {"endpoint": expert.url + "/", "metadata": {"asker": "{CLIENT_AGENT_ID}"}}
    settings = {"enabled": True, "title": "Secretary"}
    gateway = cleverchatty.serve(lab, model, agent_id="office", a2a_settings=settings, tools_servers={"expert": entry})

    assert Cli(gateway).send("Weather?") == "No."

    wanted = {"skill": "ai_chat", "agent_id": "office", "agent_name": "Secretary", "asker": "ada"}
    assert expert.messages[0]["metadata"].items() >= wanted.items()
    assert "Knows the weather." in model.seen[0].tools["expert__ai_chat"]["description"]
    assert model.seen[2].results == ["heard rain?", "heard rain? and snow?"]


def test_the_refusal_of_a_cleverchatty_upstream_keeps_its_cause(lab):
    gateway = lab.serve('upstreams.expert.a2a = "${EXPERT}"', EXPERT=cleverchatty.Server(lab).url)

    assert gateway.call("expert__ai_chat", message="rain?").failed("failed", "expert", "agent ID is required")


def test_each_skill_of_an_agent_is_a_tool(lab):
    gateway = cleverchatty.serve(lab, tools_servers={"travel": {"endpoint": lab.peer("agent_v1.py").url}}).as_operator()

    assert set(gateway.tools()) == {"travel__talk", "travel__book"}
    assert json.loads(gateway.call("travel__book", message="metadata").text)["skill"] == "book"


def test_a_hangup_signal_reloads_the_file(lab):
    gateway = cleverchatty.serve(lab, a2a_settings={"enabled": True, "title": "Before"})
    config = lab.directory / CONFIG_NAME
    config.write_text(config.read_text().replace("Before", "After"))

    gateway.process.popen.send_signal(signal.SIGHUP)

    gateway.process.wait_for(lambda: gateway.card()["name"] == "After")
