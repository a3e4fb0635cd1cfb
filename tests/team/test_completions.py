"""The official `openai` client talks to each agent as to a model."""

import base64
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from harness import Turn, eventually, refuse, say, use
from harness.process import PATIENCE
from harness.providers import Usage
from peers.mcp_bank import PAY, PEOPLE, TASK_ID, Bank, Desk, new_payment, receipt

MORE = """
    agent.instructions = "You are the operator's clerk."
    agents.echo.chat = "probe__echo"
    agents.asker.chat = "probe__ask"
    plugins.probe.source = "${PROBE}"
    plugins.calc.source = "builtin:calc"
    callers.narrow = { key = "narrow", tools = ["calc__*"], agents = ["sandgate"] }
    callers.hasty = { key = "hasty", requests_per_minute = 1 }
    callers.frugal = { key = "frugal", tokens_per_day = 10 }
    callers.busy = { key = "busy", concurrent_tasks = 1 }
"""
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
MAIN = "sandgate"


@pytest.fixture(scope="module")
def bank(module_lab):
    return Bank(module_lab)


@pytest.fixture(scope="module")
def gateway(module_lab, model, bank):
    return module_lab.serve(model.config() + bank.config() + PEOPLE + MORE)


@pytest.fixture(scope="module")
def desk(gateway):
    return Desk(gateway.with_key("root"))


@pytest.fixture(scope="module")
def connect(module_lab, gateway):
    def connect(key, **options):
        http = openai.DefaultHttpxClient(trust_env=False)
        options = {"max_retries": 0, "timeout": PATIENCE} | options
        client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=key, http_client=http, **options)
        return module_lab.enter_context(client)

    return connect


@pytest.fixture(scope="module")
def ann(connect):
    return connect("ann")


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


@pytest.fixture
def opening():
    """A first message that no other test sends."""
    return [user(f"Hello, this is {uuid.uuid4().hex}.")]


def complete(client, messages, model=MAIN, **options):
    return client.chat.completions.create(model=model, messages=messages, **options)


def answer(client, messages, model=MAIN, *, stream=False, **options):
    reply = complete(client, messages, model, stream=stream, **options)
    if stream:
        return "".join(choice.delta.content or "" for chunk in reply for choice in chunk.choices)
    return reply.choices[0].message.content


def task_of(completion):
    return completion.id.removeprefix("chatcmpl-")


def halting(event, first, rest):
    """A turn that stops in its middle until the event is set."""

    def pieces():
        yield first
        event.wait(PATIENCE)
        yield rest

    return Turn(pieces())


either_way = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def test_each_agent_that_a_caller_may_use_is_a_model(ann, connect):
    assert sorted(model.id for model in ann.models.list()) == ["asker", "echo", MAIN]
    assert [model.id for model in connect("narrow").models.list()] == [MAIN]
    openai.types.Model.model_validate(ann.models.retrieve("echo").to_dict())
    with pytest.raises(openai.NotFoundError):
        ann.models.retrieve("gpt-4o")


def test_a_completion_is_a_task_of_its_caller(ann, desk, model, opening):
    steps = use("calc__evaluate", expression="6 * 7"), lambda request: say("It is ", request.results[0])
    model.script(*steps, usage=Usage(10, 5))
    completion = complete(ann, opening)
    openai.types.chat.ChatCompletion.model_validate(completion.to_dict())
    (choice,) = completion.choices
    assert (choice.message.role, choice.message.content, choice.finish_reason) == ("assistant", "It is 42", "stop")
    assert (completion.model, choice.message.tool_calls) == (MAIN, None)
    usage = completion.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (20, 10, 30)
    task = desk.task(task_of(completion))
    assert (task["owner"], task.text) == ("ann", "It is 42")


def test_the_model_names_the_agent(ann, opening):
    assert answer(ann, opening, "echo") == opening[0]["content"]


def test_a_stream_has_each_piece_as_it_comes_and_usage_if_asked(ann, model, opening):
    model.script(halting(seen := threading.Event(), "Grüße, ", "Ann."), usage=Usage(10, 5))
    chunks = []
    for chunk in complete(ann, opening, stream=True, stream_options={"include_usage": True}):
        chunks.append(openai.types.chat.ChatCompletionChunk.model_validate(chunk.to_dict()))
        if chunk.choices and chunk.choices[0].delta.content:
            seen.set()
    *said, usage = chunks
    assert said[0].choices[0].delta.role == "assistant"
    assert [text for chunk in said if (text := chunk.choices[0].delta.content)] == ["Grüße, ", "Ann."]
    assert [chunk.choices[0].finish_reason for chunk in said] == [None] * (len(said) - 1) + ["stop"]
    assert (usage.choices, usage.usage.total_tokens) == ([], 15)
    assert len({chunk.id for chunk in chunks}) == 1


def test_a_stream_ends_as_openais_does(gateway, model, opening):
    model.script(say("Hi."))
    body = {"model": MAIN, "messages": opening, "stream": True}
    response = gateway.with_key("ann").http.post("/v1/chat/completions", json=body)
    assert response.headers["Content-Type"].startswith("text/event-stream")
    assert response.text.endswith("data: [DONE]\n\n")
    assert '"total_tokens"' not in response.text


def test_the_clients_stream_helper_puts_the_answer_together(ann, model, opening):
    model.script(say("One ", "two."))
    with ann.chat.completions.stream(model=MAIN, messages=opening) as stream:
        assert stream.get_final_completion().choices[0].message.content == "One two."


@either_way
def test_a_history_that_we_gave_continues_with_its_tool_results(ann, model, opening, stream):
    model.script(say("Let me see.") + use("calc__evaluate", expression="6 * 7"), say("Done."), say("2"), say("3"))
    messages = opening
    for question in ("And?", "And then?"):
        messages = [*messages, assistant(answer(ann, messages, stream=stream)), user(question)]
    assert answer(ann, messages, stream=stream) == "3"
    last = model.seen[-1]
    assert last.results == ["42"]
    assert last.texts("user") == [opening[0]["content"], "And?", "And then?"]


def test_an_edited_history_is_all_that_the_model_sees(ann, model, opening):
    model.script(use("calc__evaluate", expression="6 * 7"), say("Tea."), say("Fine."))
    answer(ann, opening)
    assert answer(ann, [*opening, assistant("Coffee."), user("Sure?")]) == "Fine."
    turns = [turn for turn in model.seen[-1].turns if turn[0] != "system"]
    assert turns == [("user", opening[0]["content"]), ("assistant", "Coffee."), ("user", "Sure?")]


def test_a_branch_from_an_earlier_turn_does_not_see_the_other_branch(ann, model, opening):
    model.script(say("Tea."), say("Left."), say("Right."))
    trunk = [*opening, assistant(answer(ann, opening))]
    answer(ann, [*trunk, user("Go left")])
    assert answer(ann, [*trunk, user("Go right")]) == "Right."
    assert "left" not in model.seen[-1].told.lower()
    assert "Tea." in model.seen[-1].told


def test_another_caller_with_the_same_history_gets_none_of_the_conversation(ann, connect, model, opening):
    model.script(use("calc__evaluate", expression="6 * 7"), say("Done."), then=say("Fine."))
    history = [*opening, assistant(answer(ann, opening)), user("And?")]
    answer(connect("bob"), history)
    answer(ann, history, user="someone-else")
    answer(ann, history, extra_headers={"X-Agent-Id": "bot-1"})
    answer(ann, history)
    assert [request.results for request in model.seen[2:]] == [[], [], [], ["42"]]


@pytest.mark.parametrize("role", ["system", "developer"])
def test_a_system_message_is_the_callers_word_and_not_the_operators(ann, model, opening, role):
    model.script(say("Arr."))
    answer(ann, [{"role": role, "content": "Speak as a pirate."}, *opening])
    (request,) = model.seen
    assert "operator's clerk" in request.system
    assert "pirate" not in request.system
    assert "Speak as a pirate." in "".join(request.texts("user"))


def test_images_and_files_reach_the_model(ann, model):
    model.script(say("A dot."))
    notes = "data:text/plain;base64," + base64.b64encode(b"Buy oat milk.").decode()
    parts = [
        {"type": "text", "text": "What are these?"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}},
        {"type": "file", "file": {"filename": "notes.txt", "file_data": notes}},
    ]
    assert answer(ann, [user(parts)]) == "A dot."
    (request,) = model.seen
    assert request.files == [("image/png", PIXEL)]
    assert "Buy oat milk." in request.told


def test_sampling_options_and_the_clients_tools_are_ignored(ann, model, opening):
    model.script(say("Hi."))
    tools = [{"type": "function", "function": {"name": "of_the_client", "parameters": {"type": "object"}}}]
    options = {"temperature": 0.1, "max_tokens": 1, "n": 1, "tools": tools, "tool_choice": "auto"}
    assert answer(ann, opening, **options, response_format={"type": "text"}, extra_body={"novel": 1}) == "Hi."
    (request,) = model.seen
    assert "of_the_client" not in request.tools
    assert "temperature" not in request.body


@either_way
def test_a_question_is_asked_as_text_and_the_next_message_answers_it(ann, opening, stream):
    question = answer(ann, opening, "asker", stream=stream)
    assert opening[0]["content"] in question
    assert answer(ann, [*opening, assistant(question), user("Large.")], "asker", stream=stream) == "Large."


@either_way
def test_a_hold_is_answered_as_text_and_the_same_request_collects_the_outcome(ann, bank, desk, model, opening, stream):
    payment = new_payment()
    model.script(use(PAY, **payment), lambda request: say(request.results[0]), say("Anew."))
    held = answer(ann, opening, stream=stream)
    task = desk.hold(payment)
    assert ("approval" in held, TASK_ID.search(held)[0]) == (True, task)
    assert task in answer(ann, opening, stream=not stream)
    assert desk.holds(payment) == [task]

    desk.settle(task)
    assert receipt(payment) in answer(ann, opening, stream=stream)
    assert (len(model.seen), bank.payments(payment)) == (2, 1)
    assert answer(ann, opening, stream=stream) == "Anew."


def test_a_conversation_goes_on_after_a_hold_and_knows_its_outcome(ann, bank, desk, model, opening):
    payment = new_payment()
    model.script(use(PAY, **payment), say("It is paid."), say("Yes."))
    held = answer(ann, opening)
    desk.settle(desk.hold(payment))
    assert answer(ann, [*opening, assistant(held), user("Did it go through?")]) == "Yes."
    assert (model.seen[-1].results, bank.payments(payment)) == ([receipt(payment)], 1)


def test_while_a_call_is_held_further_messages_are_told_so_and_do_not_reach_the_model(ann, bank, desk, model, opening):
    payment = new_payment()
    model.script(use(PAY, **payment), say("It is paid."), say("Yes."))
    messages = opening
    for question in ("Did it go through?", "And now?", "Now?"):
        held = answer(ann, messages)
        assert desk.hold(payment) in held
        messages = [*messages, assistant(held), user(question)]
    assert len(model.seen) == 1

    desk.settle(desk.hold(payment))
    assert answer(ann, messages) == "Yes."
    assert (model.seen[-1].results, bank.payments(payment)) == ([receipt(payment)], 1)


def test_two_chats_with_the_same_words_do_not_get_each_others_tool_results(ann, model, opening):
    turns = [turn for sum in ("1", "2") for turn in (use("calc__evaluate", expression=sum), say("Done."))]
    model.script(*turns, then=say("Fine."))
    first, second = (answer(ann, opening) for _ in range(2))
    answer(ann, [*opening, assistant(first), user("And?")])
    answer(ann, [*opening, assistant(second), user("And then?")])
    assert [request.results for request in model.seen[4:]] == [[], []]


def test_an_anonymous_caller_neither_joins_nor_continues_anothers_request(lab, bank, opening):
    model = lab.model(use("bank__balance", to="Ann"), say("Done."), then=use(PAY, **new_payment()))
    gateway = lab.serve(model.config() + bank.config() + PEOPLE + "allow_anonymous = true")

    def send(messages):
        return gateway.post("/v1/chat/completions", {"model": MAIN, "messages": messages}).body

    history = [*opening, send(opening)["choices"][0]["message"], user("Pay")]
    assert send(history)["id"] != send(history)["id"]
    assert [request.results for request in model.seen[2:]] == [[], []]


def test_identical_requests_at_once_are_one_task(ann, model, opening):
    model.script(halting(go := threading.Event(), "On", "ce."), then=say("Twice."))
    with ThreadPoolExecutor() as pool:
        streams = list(pool.map(lambda _: complete(ann, opening, stream=True), range(4)))
    go.set()
    said = [[(chunk.id, chunk.choices[0].delta.content or "") for chunk in stream] for stream in streams]
    assert {"".join(text for _, text in chunks) for chunks in said} == {"Once."}
    assert (len({id for chunks in said for id, _ in chunks}), len(model.seen)) == (1, 1)


def test_a_client_that_timed_out_gets_the_answer_of_its_first_request(ann, desk, model, opening):
    model.script(halting(go := threading.Event(), "At ", "last."), say("Regenerated."))
    with pytest.raises(openai.APITimeoutError):
        complete(ann, opening, timeout=1)
    eventually(lambda: model.seen)
    latest = desk.admin.get("/api/v1/tasks?pageSize=1")["tasks"][0]["id"]
    go.set()
    assert desk.ended(latest).state == "completed"

    completion = complete(ann, opening)
    assert (task_of(completion), completion.choices[0].message.content.startswith("At last.")) == (latest, True)
    assert answer(ann, opening) == "Regenerated."


def test_a_callers_tools_and_agents_bound_it(connect, model, opening):
    model.script(say("Hi."))
    narrow = connect("narrow")
    answer(narrow, opening)
    assert list(model.seen[0].tools) == ["calc__evaluate"]
    with pytest.raises((openai.PermissionDeniedError, openai.NotFoundError)):
        answer(narrow, opening, "echo")
    with pytest.raises(openai.PermissionDeniedError):
        answer(narrow, opening, extra_headers={"X-Agent-Id": "ann"})


def sentence(error):
    """The client gives the inside of `error` as `body`, and otherwise the whole reply."""
    assert {"message", "type"} <= error.value.body.keys(), error.value.body
    return error.value.body["message"]


def test_requests_per_minute(connect, opening):
    answer(hasty := connect("hasty"), opening, "echo")
    with pytest.raises(openai.RateLimitError) as error:
        answer(hasty, opening, "echo")
    assert sentence(error)
    assert int(error.value.response.headers["Retry-After"]) > 0


def test_concurrent_tasks_counts_a_repeat_once(connect, model, opening):
    model.script(halting(go := threading.Event(), "Hi", "."))
    busy = connect("busy")
    streams = [complete(busy, opening, stream=True) for _ in range(2)]
    with pytest.raises(openai.RateLimitError) as error:
        answer(busy, [user("Something else")])
    assert "concurrent_tasks" in sentence(error)
    go.set()
    assert all(list(stream) for stream in streams)


def test_tokens_per_day(connect, model, opening):
    model.script(then=say("Hi."))
    answer(frugal := connect("frugal"), opening)
    with pytest.raises(openai.APIStatusError) as error:
        answer(frugal, opening)
    assert "tokens_per_day" in sentence(error)
    assert len(model.seen) == 1


def test_a_wrong_key_and_an_unknown_model(ann, connect, opening):
    with pytest.raises(openai.AuthenticationError) as error:
        answer(connect("wrong"), opening)
    assert sentence(error)
    with pytest.raises(openai.NotFoundError) as error:
        answer(ann, opening, "gpt-4o")
    assert "gpt-4o" in sentence(error)


def test_the_client_does_not_repeat_a_task_that_failed(connect, model, opening):
    model.script(use("calc__evaluate", expression="1"), then=refuse(401, "The provider's key is wrong."))
    with pytest.raises(openai.APIStatusError) as error:
        answer(connect("ann", max_retries=2), opening)
    assert "key is wrong" in sentence(error)
    assert error.value.response.headers["x-should-retry"] == "false"
    assert len(model.seen) == 2


def test_a_failure_within_a_stream_is_raised(ann, model, opening):
    model.script(say("Let me see.") + use("calc__evaluate", expression="1"), then=refuse(401, "The key is wrong."))
    with pytest.raises(openai.APIError, match="key is wrong"):
        answer(ann, opening, stream=True)


def image(url):
    return {"messages": [user([{"type": "image_url", "image_url": {"url": url}}])]}


BAD = {
    "no model": {"model": None},
    "no messages": {"messages": []},
    "messages that are no list": {"messages": "Hi"},
    "the assistant's message last": {"messages": [user("Hi"), assistant("Hello")]},
    "only a system message": {"messages": [{"role": "system", "content": "Hi"}]},
    "an unknown role": {"messages": [{"role": "narrator", "content": "Once"}, user("Hi")]},
    "no content": {"messages": [user(None)]},
    "a number as content": {"messages": [user(7)]},
    "an unknown part": {"messages": [user([{"type": "hologram"}])]},
    "an image that is no base64": image("data:image/png;base64,?!"),
    "a file by id": {"messages": [user([{"type": "file", "file": {"file_id": "file-1"}}])]},
    "too many messages": {"messages": [user("Hi")] * 2001},
    "several choices": {"n": 2},
    "a required tool": {"tool_choice": "required"},
    "a named tool": {"tool_choice": {"type": "function", "function": {"name": "f"}}},
    "JSON": {"response_format": {"type": "json_object"}},
    "a schema": {"response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": {}}}},
}


@pytest.mark.parametrize("change", BAD.values(), ids=BAD)
def test_bad_input_is_refused_in_openais_form(ann, model, change):
    model.script()
    with pytest.raises(openai.BadRequestError) as error:
        complete(ann, [user("Hi")], extra_body=change)
    assert sentence(error)
    assert model.seen == []


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff"])
def test_a_body_that_is_no_request_is_refused_in_openais_form(gateway, body):
    response = gateway.with_key("ann").http.post("/v1/chat/completions", content=body)
    assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")


def test_the_longest_history_is_taken(ann, opening):
    history = [each for number in range(999) for each in (user(f"Question {number}"), assistant("Answer"))]
    assert answer(ann, [user("First"), *history, *opening], "echo") == opening[0]["content"]
