"""`scripts/try-model` passes only a model that uses the tool."""

import pytest

from harness import ROOT, python, sandgate, say, use

CALL = use("calc__evaluate", expression="1234 * 5678")


@pytest.mark.parametrize(
    ("script", "status", "verdict"),
    [
        ([CALL, say("It is 7,006,652.")], 0, "PASS"),
        ([say("It is 7006652.")], 1, "without calling"),
        ([CALL, say("It is 17006652.")], 1, "lacks 7006652"),
    ],
    ids=["uses the tool", "guesses", "misreports"],
)
def test_the_verdict(lab, script, status, verdict):
    model = lab.model(*script)
    result = lab.run([python(), ROOT / "scripts" / "try-model", "ollama:test", model.url], SANDGATE_BIN=sandgate())
    assert result.returncode == status, result.stdout + result.stderr
    assert verdict in result.stdout
    assert list(model.seen[0].tools) == ["calc__evaluate"]
