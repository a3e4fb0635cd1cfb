"""Sandgate as an A2A agent: through the official clients of 1.0 and 0.3, and on the bare wire."""

import pytest

from harness import A2A, SDKS, RpcError, say


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    config = """
        agent.name = "Secretary"
        agents.parrot = { name = "Parrot", chat = "probe__echo", publish = ["probe__count"] }
        plugins.probe.source = "${PROBE}"
    """
    return module_lab.serve(model.config() + config)


@pytest.fixture(params=SDKS)
def client(request, module_lab, gateway):
    return lambda *steps: SDKS[request.param].client(module_lab, gateway.url, *steps)


def skill(op, name, **arguments):
    return {"op": op, "data": arguments, "metadata": {"skill": f"probe__{name}"}}


def test_an_official_client_reads_the_card_and_holds_a_conversation(client, model):
    model.script(say("Hello, ", "Ann."), say("You ", "are ", "Ann."))
    card, sent, streamed, fetched = client(
        {"op": "card"},
        {"op": "send", "text": "I am Ann."},
        {"op": "stream", "text": "Who am I?", "same": "context"},
        {"op": "get"},
    )
    assert card["name"] == "Secretary"
    assert {"ai_chat", "probe__echo"} <= set(card["skills"])
    assert (sent["state"], sent["text"]) == ("completed", "Hello, Ann.")
    assert (streamed["state"], streamed["chunks"]) == ("completed", ["You ", "are ", "Ann."])
    assert streamed["text"] == fetched["text"] == "You are Ann."
    assert model.seen[1].turns == [("user", "I am Ann."), ("assistant", "Hello, Ann."), ("user", "Who am I?")]


def test_an_official_client_answers_questions_and_sees_failures(client):
    asked, answered, asked_in_stream, answered_in_stream, failed, missing = client(
        skill("send", "ask", text="Which size?"),
        {"op": "send", "text": "large", "same": "task"},
        skill("stream", "ask", text="Which size?"),
        {"op": "stream", "text": "small", "same": "task"},
        skill("send", "trap"),
        {"op": "get", "id": "no-such-task"},
    )
    assert asked["state"] == asked_in_stream["state"] == "input-required"
    assert "Which size?" in asked["status"]
    assert (answered["id"], answered["state"], answered["text"]) == (asked["id"], "completed", "large")
    assert (answered_in_stream["state"], answered_in_stream["text"]) == ("completed", "small")
    assert failed["state"] == "failed"
    assert "probe" in failed["status"]
    assert "TaskNotFound" in missing["error"] or "-32001" in missing["error"]


def test_an_official_client_subscribes_and_cancels(client):
    _, followed, started, canceled, fetched = client(
        skill("start", "stream", pieces=["a", "b", "c"], millis=700),
        {"op": "subscribe"},
        skill("start", "sleep", millis=50_000),
        {"op": "cancel"},
        {"op": "get"},
    )
    assert (followed["state"], followed["text"]) == ("completed", "abcend")
    assert started["state"] in ("submitted", "working")
    assert canceled["state"] == fetched["state"] == "canceled"


def test_the_official_client_lists_tasks(module_lab, gateway):
    steps = skill("send", "count"), {"op": "list"}
    sent, listed = SDKS["1.0"].client(module_lab, gateway.url, *steps, key=gateway.operator_key())
    assert listed["tasks"][0] == sent["id"]


def test_a_list_is_filtered_and_paged(gateway):
    tasks = [gateway.a2a.send("hi", skill="probe__echo", context="paged")["id"] for _ in range(3)]
    first = gateway.a2a.rpc("ListTasks", {"contextId": "paged", "pageSize": 2})
    second = gateway.a2a.rpc("ListTasks", {"contextId": "paged", "pageSize": 2, "pageToken": first["nextPageToken"]})
    assert [task["id"] for task in first["tasks"] + second["tasks"]] == tasks[::-1]
    assert (first["totalSize"], second["nextPageToken"]) == (3, "")


def test_the_card_is_pure_for_a_client_of_1_0(gateway):
    merged, pure = gateway.card(), gateway.with_headers({"A2A-Version": "1.0"}).card()
    assert merged["protocolVersion"].startswith("0.3")
    assert merged["supportedInterfaces"][0]["protocolVersion"] == "1.0"
    assert not {"url", "protocolVersion", "preferredTransport"} & set(pure)
    (direct_calls,) = pure["capabilities"]["extensions"]
    assert direct_calls["params"]["schemas"]["probe__echo"]["required"] == ["text"]


@pytest.mark.parametrize("path", ["/a2a/parrot", "/a2a/parrot/jsonrpc"])
def test_a_further_agent_has_its_own_card_and_route(gateway, path):
    card = gateway.get("/a2a/parrot/.well-known/agent-card.json")
    assert (card["name"], {skill["id"] for skill in card["skills"]}) == ("Parrot", {"ai_chat", "probe__count"})
    assert A2A(gateway.http, path).send("Pieces of eight").text == "Pieces of eight"


def test_a_finished_task_is_final(gateway):
    task = gateway.a2a.send("hi", skill="probe__echo")["id"]
    with pytest.raises(RpcError, match="-32002"):
        gateway.a2a.cancel(task)
    with pytest.raises(RpcError, match="-32004"):
        gateway.a2a.send("more", task=task)
    with pytest.raises(RpcError, match="-32004"):
        list(gateway.a2a.events("SubscribeToTask", {"id": task}))


def test_an_answer_in_the_wrong_context_is_refused(gateway):
    task = gateway.a2a.send({"text": "Well?"}, skill="probe__ask")["id"]
    with pytest.raises(RpcError, match="-32602"):
        gateway.a2a.send("yes", task=task, context="another")


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("{", -32700),
        ('{"jsonrpc": "2.0", "id": 1}', -32600),
        ('{"jsonrpc": "2.0", "id": 1, "method": "tasks/dance", "params": {}}', -32601),
        ('{"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {}}', -32602),
    ],
)
def test_a_malformed_request_gets_its_json_rpc_code(gateway, body, code):
    reply = gateway.http.post("/", content=body, headers={"Content-Type": "application/json"})
    assert reply.json()["error"]["code"] == code


def test_a_message_that_has_gone_round_in_circles_is_refused(gateway):
    with pytest.raises(RpcError, match="8"):
        gateway.a2a.send("hi", skill="probe__echo", metadata={"sandgate.hops": 8})
