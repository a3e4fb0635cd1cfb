"""Sandgate as an A2A 1.0 agent, through the official Python and JavaScript clients on each binding."""

import uuid

import pytest

from harness import Response, Task, eventually
from harness.a2a import message
from harness.a2a_sdk import BINDINGS, LANGUAGES, SdkClient, SdkError, start_client

CONFIG = """
    store = "memory"
    push.allow = ["${HOOK}"]
    plugins.probe.source = "${PROBE}"
    agents.parrot = { name = "Parrot", chat = "probe__echo", publish = ["probe__count"] }
    callers.ann = { key = "ann-key", tools = ["*"] }
    callers.bob = { key = "bob-key", tools = ["probe__echo"] }
"""


@pytest.fixture(scope="module")
def hook(module_lab):
    return module_lab.web(lambda _: Response())


@pytest.fixture(scope="module")
def gateway(module_lab, hook):
    return module_lab.serve(CONFIG, HOOK=hook.url).with_key("ann-key")


@pytest.fixture(scope="module", params=LANGUAGES)
def sdk(request, module_lab):
    return start_client(module_lab, request.param)


@pytest.fixture(params=BINDINGS)
def client(request, sdk, gateway):
    return SdkClient(sdk, gateway.url, request.param, {"Authorization": "Bearer ann-key"})


def ask(client, **fields) -> Task:
    return client.send({"text": "Which size?"}, skill="probe__ask", **fields)


def texts(task: dict) -> list[str | None]:
    return [turn["parts"][0].get("text") for turn in task.get("history", [])]


def test_a_question_is_answered_and_stays_in_the_history(client):
    question = ask(client)
    assert (question.state, question.status_text) == ("input-required", "[probe] Which size?")
    answered = client.send("größer ✓", task=question["id"])
    assert (answered["id"], answered["contextId"]) == (question["id"], question["contextId"])
    assert answered.text == client.get(question["id"]).text == "größer ✓"
    assert [turn["role"] for turn in answered["history"]] == ["ROLE_USER", "ROLE_AGENT", "ROLE_USER"]
    assert texts(client.rpc("GetTask", {"id": question["id"], "historyLength": 1})) == ["größer ✓"]
    assert texts(client.rpc("GetTask", {"id": question["id"], "historyLength": 0})) == []
    brief = {"message": message("hi", skill="probe__echo"), "configuration": {"historyLength": 0}}
    assert texts(client.rpc("SendMessage", brief)["task"]) == []


def test_files_and_data_come_back_as_they_were_sent(client):
    parts = [
        {"text": "Attached."},
        {"raw": "AP/+", "filename": "ticket.bin", "mediaType": "application/x-ticket"},
        {"url": "https://files.invalid/map.png", "filename": "map.png", "mediaType": "image/png"},
        {"data": {"seats": 2, "price": 9.5, "stops": ["Oslo", None, {"late": False}]}},
        {"data": [1, 2]},
    ]
    answer = message("", task=ask(client)["id"]) | {"parts": parts}
    assert Task(client.rpc("SendMessage", {"message": answer})["task"]).parts == parts


def test_a_stream_has_the_task_then_progress_and_chunks_then_the_end(client):
    first, *middle, last = client.stream({"pieces": ["a", "b"], "millis": 1}, skill="probe__stream")
    assert first["task"]["status"]["state"] in ("TASK_STATE_SUBMITTED", "TASK_STATE_WORKING")
    notes = [event["statusUpdate"]["status"].get("message") for event in middle if "statusUpdate" in event]
    assert [note["parts"] for note in notes if note] == [[{"text": "piece 1"}], [{"text": "piece 2"}]]
    chunks = [event["artifactUpdate"] for event in middle if "artifactUpdate" in event]
    assert [
        (chunk["artifact"]["parts"], chunk.get("append", False), chunk.get("lastChunk", False)) for chunk in chunks
    ] == [
        ([{"text": "a"}], False, False),
        ([{"text": "b"}], True, False),
        ([{"text": "end"}], True, True),
    ]
    assert last["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"
    assert client.get(first["task"]["id"]).text == "abend"


def test_a_subscriber_follows_a_parked_task_to_its_end(client, gateway):
    task = ask(client)["id"]
    events = client.events("SubscribeToTask", {"id": task})
    assert Task(next(events)["task"]).state == "input-required"
    gateway.a2a.send("large", task=task)
    *updates, last = events
    chunks = [event["artifactUpdate"]["artifact"]["parts"] for event in updates if "artifactUpdate" in event]
    assert chunks == [[{"text": "large"}]]
    assert last["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"


def test_a_task_that_was_not_waited_for_is_canceled(client):
    task = client.start({"millis": 50_000}, skill="probe__sleep")
    assert task.state in ("submitted", "working")
    assert client.cancel(task["id"]).state == client.get(task["id"]).state == "canceled"


def test_a_list_is_paged_and_filtered(client, gateway):
    context = str(uuid.uuid4())
    oldest, middle = (gateway.a2a.send(text, skill="probe__echo", context=context) for text in ("one", "two"))
    newest = ask(gateway.a2a, context=context)

    def listed(**params):
        return client.rpc("ListTasks", {"contextId": context} | params)

    def ids(page):
        return [task["id"] for task in page.get("tasks", [])]

    first = listed(pageSize=2)
    second = listed(pageSize=2, pageToken=first["nextPageToken"])
    assert (ids(first), ids(second)) == ([newest["id"], middle["id"]], [oldest["id"]])
    assert (first["totalSize"], second.get("nextPageToken", "")) == (3, "")
    assert not any(task.get("artifacts") for task in first["tasks"])
    assert ids(listed(status="TASK_STATE_INPUT_REQUIRED")) == [newest["id"]]
    assert ids(listed(statusTimestampAfter="2000-01-01T00:00:00Z")) == ids(first) + ids(second)
    assert ids(listed(statusTimestampAfter="2200-01-01T00:00:00Z")) == []
    whole = listed(status="TASK_STATE_COMPLETED", includeArtifacts=True, historyLength=0)["tasks"]
    assert [(Task(task).text, texts(task)) for task in whole] == [("two", []), ("one", [])]


def test_push_configs_are_kept_and_used(client, hook):
    task = ask(client)["id"]
    kept = {"taskId": task, "id": "kept", "url": f"{hook.url}/{task}", "token": "t0"}
    assert client.rpc("CreateTaskPushNotificationConfig", kept) == kept
    unnamed = client.rpc("CreateTaskPushNotificationConfig", {"taskId": task, "url": f"{hook.url}/unwanted"})
    assert client.rpc("GetTaskPushNotificationConfig", {"taskId": task, "id": unnamed["id"]}) == unnamed
    for _ in range(2):
        client.rpc("DeleteTaskPushNotificationConfig", {"taskId": task, "id": unnamed["id"]})
    assert client.rpc("ListTaskPushNotificationConfigs", {"taskId": task})["configs"] == [kept]
    with pytest.raises(SdkError, match="TaskNotFound"):
        client.rpc("GetTaskPushNotificationConfig", {"taskId": task, "id": unnamed["id"]})

    client.send("large", task=task)
    eventually(lambda: any(post.path == f"/{task}" and b"COMPLETED" in post.body for post in hook.requests))


def test_each_refusal_is_the_sdks_own_error(client):
    ended = client.send("hi", skill="probe__echo")["id"]
    for error, attempt in [
        ("TaskNotFound", lambda: client.get("no such/task")),
        ("TaskNotFound", lambda: client.send("hi", task="no-such-task")),
        ("TaskNotFound", lambda: list(client.events("SubscribeToTask", {"id": "no-such-task"}))),
        ("TaskNotCancelable", lambda: client.cancel(ended)),
        ("UnsupportedOperation", lambda: client.send("more", task=ended)),
        ("UnsupportedOperation", lambda: list(client.events("SubscribeToTask", {"id": ended}))),
        ("(InvalidParams|RequestMalformed).*no skill", lambda: list(client.stream("hi", skill="dance"))),
    ]:
        with pytest.raises(SdkError, match=error):
            attempt()


def test_a_key_in_either_scheme_gives_that_callers_card_and_tasks(client, gateway):
    bob = client.at(gateway.url, **{"X-API-Key": "bob-key"})
    card = bob.rpc("GetExtendedAgentCard", {})
    assert {skill["id"] for skill in card["skills"]} == {"ai_chat", "probe__echo"}
    assert card["capabilities"]["extensions"][0]["params"]["schemas"]["probe__echo"]["required"] == ["text"]
    assert card["securitySchemes"]["bearer"]["httpAuthSecurityScheme"]["scheme"] == "Bearer"
    assert card["securitySchemes"]["apiKey"]["apiKeySecurityScheme"]["name"] == "X-API-Key"
    with pytest.raises(SdkError, match="TaskNotFound"):
        bob.get(client.send("mine", skill="probe__echo")["id"])
    with pytest.raises(SdkError, match=r"401|UNAUTHENTICATED|needs a key"):
        client.at(gateway.url).rpc("GetExtendedAgentCard", {})


def test_a_further_agent_is_reached_by_its_own_card_or_as_a_tenant(client, gateway):
    parrot = client.at(f"{gateway.url}/a2a/parrot", **client.headers)
    task = parrot.send("Pieces of eight")
    assert task.text == "Pieces of eight"
    assert parrot.rpc("GetExtendedAgentCard", {})["name"] == "Parrot"
    assert Task(client.rpc("GetTask", {"id": task["id"], "tenant": "parrot"})).text == "Pieces of eight"
    with pytest.raises(SdkError, match="TaskNotFound"):
        client.get(task["id"])
    with pytest.raises(SdkError):
        client.rpc("SendMessage", {"message": message("hi"), "tenant": "nobody"})
