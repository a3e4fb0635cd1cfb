"""`scripts/try-model` passes only a model that uses the tool and follows the conversation."""

import pytest

from harness import ROOT, python, refuse, sandgate, say, use

SCRIPT = ROOT / "scripts" / "try-model"
CALL = use("calc__evaluate", expression="1234 * 5678")
PRODUCT, SUM, FACTOR = say("It is 7,006,652."), say("That makes 7{,}010{,}973."), say("It was 1234.")
PASSING = [CALL, PRODUCT, SUM, FACTOR]
OLLAMAS_PATHS = ["/api/chat", "/v1/chat/completions", "/v1/responses", "/v1/messages"]


def try_model(lab, *args, **env):
    return lab.run([python(), SCRIPT, *args], SANDGATE_BIN=sandgate(), **env)


def verdicts(result) -> list[str]:
    return [line for line in result.stdout.splitlines() if line.startswith(("PASS", "FAIL"))]


def test_three_messages_share_one_context(lab):
    model = lab.model(*PASSING)
    result = try_model(lab, "ollama:test", model.url)
    assert result.returncode == 0, result.stdout + result.stderr
    assert verdicts(result) == ["PASS: ollama:test called calc__evaluate and held the conversation."]
    assert list(model.seen[0].tools) == ["calc__evaluate"]
    last = model.seen[-1]
    assert len(last.texts("user")) == 3
    assert last.texts("assistant") == ["It is 7,006,652.", "That makes 7{,}010{,}973."]
    assert "7006652" in last.results[0]


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ([PRODUCT], "message 1: The model answered without calling"),
        ([use("calc__evaluate", expression="1234 *"), PRODUCT], "message 1: The model answered without calling"),
        ([CALL, say("It is 17006652.")], "message 1: The answer lacks 7006652"),
        ([CALL, PRODUCT, say("Which result?")], "message 2: The answer lacks 7010973"),
        ([CALL, PRODUCT, SUM, say("It was 5678.")], "message 3: The answer lacks 1234"),
        ([CALL, PRODUCT, refuse(403, "out of credit")], "message 2: The task's state is failed."),
    ],
    ids=["guesses", "miscalls", "misreports", "forgets the answer", "forgets the question", "is refused"],
)
def test_the_first_fault_is_the_verdict(lab, script, fault):
    model = lab.model(*script)
    result = try_model(lab, "ollama:test", model.url)
    assert result.returncode == 1, result.stdout + result.stderr
    assert f"FAIL: ollama:test, {fault}" in result.stdout
    assert len(model.seen) == len(script)


@pytest.mark.parametrize(
    ("api", "path"),
    [
        ("ollama", "/api/chat"),
        ("openai", "/v1/chat/completions"),
        ("openai-responses", "/v1/responses"),
        ("anthropic", "/v1/messages"),
        ("google", ":streamGenerateContent"),
    ],
)
def test_the_api_can_be_chosen(lab, api, path):
    model = lab.model(*PASSING)
    result = try_model(lab, "mine:test", "--api", api, model.base_url(api), "--set", f"api_key={model.KEY}")
    assert result.returncode == 0, result.stdout + result.stderr
    assert all(path in request.http.path for request in model.seen)


@pytest.mark.parametrize("address", ["http://127.0.0.1:{}", "http://127.0.0.1:{}/v1/", "0.0.0.0:{}", ":{}"])
def test_all_of_ollamas_apis_are_found_from_its_address(lab, address):
    model = lab.model(*PASSING * 4)
    result = try_model(lab, "ollama:test", "--all-apis", OLLAMA_HOST=address.format(model.url.rpartition(":")[2]))
    assert result.returncode == 0, result.stdout + result.stderr
    assert [request.http.path for request in model.seen] == [path for path in OLLAMAS_PATHS for _ in PASSING]


def test_an_api_that_fails_does_not_keep_the_others_from_being_tried(lab):
    model = lab.model(*PASSING, PRODUCT, *PASSING * 2)
    result = try_model(lab, "ollama:test", model.url, "--all-apis")
    assert result.returncode == 1, result.stdout + result.stderr
    assert [line[:4] for line in verdicts(result)] == ["PASS", "FAIL", "PASS", "PASS"]
    assert "FAIL: ollama:test through openai, message 1" in result.stdout


def test_the_factors_and_the_providers_settings_can_be_changed(lab):
    model = lab.model(use("calc__evaluate", expression="-6 * 7"), say("-42"), say("4279"), say("-6"))
    settings = ["--set", "temperature=0.5", "--set", "timeout=30s"]
    result = try_model(lab, "ollama:test", model.url, "--factors", "-6", "7", *settings)
    assert result.returncode == 0, result.stdout + result.stderr
    assert model.seen[0].http.json["options"]["temperature"] == 0.5


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["mine:test", "--all-apis"], "needs a model of Ollama's"),
        (["mock:test", "--api", "anthropic"], "give a base_url"),
        (["mock:test", "--set", "temperature"], "is not KEY=VALUE"),
    ],
)
def test_a_command_line_that_cannot_work_is_refused(lab, args, complaint):
    # With no gateway to start, a command line that got through would reach no provider.
    result = lab.run([python(), SCRIPT, *args], SANDGATE_BIN=lab.directory / "absent")
    assert result.returncode == 2
    assert complaint in result.stderr
