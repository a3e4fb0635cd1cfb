"""CleverChatty's memory and RAG roles, by its keys and by the native ones."""

import pytest

from harness import Lab, eventually, say
from migration import cleverchatty
from migration.cleverchatty import Cli, stdio

NATIVE = """
    agent.memory = "mind"
    agent.knowledge = { source = "library", prefix = "Fact: ", rewrite = "Give one keyword." }
    upstreams.mind = { command = "${PYTHON}", args = ["${PEERS}/mcp_memory.py"] }
    upstreams.library = { command = "${PYTHON}", args = ["${PEERS}/mcp_memory.py"] }
"""
FOREIGN = {
    "tools_servers": {
        "mind": stdio("mcp_memory.py", interface="memory"),
        "library": stdio("mcp_memory.py", interface="rag"),
    },
    "rag_settings": {
        "context_prefix": "Fact: ",
        "require_preprocessing": True,
        "preprocessing_prompt": "Give one keyword.",
    },
}


@pytest.fixture(scope="module", params=["native", "cleverchatty"])
def gateway(request, tmp_path_factory, model):
    with Lab(tmp_path_factory.mktemp(request.param)) as lab:
        native = request.param == "native"
        yield lab.serve(model.config() + NATIVE) if native else cleverchatty.serve(lab, model, **FOREIGN)


def everything_told(seen) -> str:
    return "\n".join(text for _, text in seen.turns)


def test_what_one_conversation_said_is_recalled_in_the_next(gateway, model):
    model.script(say("cat"), say("A fine name."), say("cat"), say("Tom."))
    gateway.a2a.send("My cat is Tom.")
    eventually(lambda: "assistant said A fine name." in gateway.as_operator().call("mind__records").data["memories"])

    assert gateway.a2a.send("What is my cat called?").text == "Tom."
    assert "user said My cat is Tom." in model.seen[3].texts("user")[0]
    assert "Tom" not in model.seen[3].system
    assert "Fact:" not in everything_told(model.seen[3])


def test_the_rewritten_query_finds_passages_for_the_model(gateway, model):
    model.script(say("hours"), say("From nine to five."))

    assert gateway.a2a.send("When are you open?").text == "From nine to five."

    rewrite, answer = model.seen
    assert "Give one keyword." in everything_told(rewrite)
    assert gateway.as_operator().call("library__records").data["searches"][-1] == "3 for hours"
    assert "Fact: We open at nine." in everything_told(answer)
    assert "Fact: We close at five." in everything_told(answer)


def test_the_model_sees_only_the_other_tools_of_those_servers(gateway, model):
    model.script(say("greeting"), say("Hello."))

    gateway.a2a.send("Hello")

    offered = model.seen[1].tools.keys()
    assert offered >= {"mind__records", "library__records"}
    assert not offered & {"mind__recall", "mind__remember", "library__knowledge_search"}


def test_the_cli_is_told_of_both_steps(gateway, model):
    model.script(say("greeting"), say("Hello."))

    steps = [status.texts[0] for status in Cli(gateway).stream("Hello")]

    assert steps[:3] == ["prompt_accepted", "memory_retrieval", "rag_retrieval"]
