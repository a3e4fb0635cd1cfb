"""Push notifications: each dialect's forms, retries, restarts, and the guard on private addresses."""

import uuid

import pytest

from harness import Response, RpcError, Task, eventually
from harness.a2a import message

PROBE = 'plugins.probe.source = "${PROBE}"\n'
CALLERS = 'callers.ann = { key = "ann-key", tools = ["*"] }\ncallers.bob = { key = "bob-key", tools = ["*"] }\n'
ALLOW = 'push.allow = ["${HOOK}"]\n'


class Hook:
    """A webhook with a path for each test. `replies[path]` lists what it answers there before it answers 200."""

    def __init__(self, lab):
        self.replies: dict[str, list[Response]] = {}
        self.server = lab.web(lambda post: (self.replies.get(post.path) or [Response()]).pop(0))
        self.url = self.server.url

    def new(self, *replies: Response) -> str:
        path = f"/{uuid.uuid4()}"
        self.replies[path] = list(replies)
        return self.url + path

    def posts(self, url: str, word: str = "") -> list:
        return [post for post in self.server.requests if url.endswith(post.path) and word.encode() in post.body]

    def first(self, url: str, word: str):
        return eventually(lambda: self.posts(url, word))[0]


@pytest.fixture(scope="module")
def hook(module_lab):
    return Hook(module_lab)


@pytest.fixture(scope="module")
def gateway(module_lab, hook):
    return module_lab.serve(PROBE + CALLERS + ALLOW, HOOK=hook.url).with_key("ann-key")


def parked(gateway, *urls: str) -> str:
    """A task that waits for an answer, with these webhooks."""
    task = gateway.a2a.send({"text": "Which size?"}, skill="probe__ask")["id"]
    for url in urls:
        gateway.a2a.rpc("CreateTaskPushNotificationConfig", {"taskId": task, "url": url})
    return task


def old_message(tag: str, text: str, **fields) -> dict:
    return {"role": "user", "parts": [{tag: "text", "text": text}], "metadata": {"skill": "probe__ask"}} | fields


def test_a_client_of_1_0_is_told_of_a_question_and_of_the_end(gateway, hook):
    url = hook.new()
    config = {"url": url, "token": "t0", "authentication": {"scheme": "Bearer", "credentials": "s3cret"}}
    settings = {"returnImmediately": True, "taskPushNotificationConfig": config}
    sent = gateway.a2a.rpc("SendMessage", {"message": message("Size?", skill="probe__ask"), "configuration": settings})
    asked = hook.first(url, "INPUT_REQUIRED")
    assert (list(asked.json), asked.json["task"]["id"]) == (["task"], sent["task"]["id"])
    assert (asked.headers["Authorization"], asked.headers["X-A2A-Notification-Token"]) == ("Bearer s3cret", "t0")
    assert asked.headers["Content-Type"] == "application/a2a+json"
    gateway.a2a.send("large", task=sent["task"]["id"])
    assert Task(hook.first(url, "COMPLETED").json["task"]).text == "large"


def test_a_client_of_0_3_manages_its_configs_and_gets_the_bare_task(gateway, hook):
    def configs(verb, **params):
        return gateway.a2a.rpc(f"tasks/pushNotificationConfig/{verb}", params)

    config = {
        "id": "a",
        "url": hook.new(),
        "token": "t0",
        "authentication": {"schemes": ["Basic"], "credentials": "YQ=="},
    }
    question = old_message("kind", "Size?", kind="message", messageId=str(uuid.uuid4()))
    task = gateway.a2a.rpc("message/send", {"message": question, "configuration": {"pushNotificationConfig": config}})[
        "id"
    ]
    other = {"taskId": task, "pushNotificationConfig": {"id": "b", "url": hook.new()}}
    assert configs("set", **other) == configs("get", id=task, pushNotificationConfigId="b") == other
    assert [kept["pushNotificationConfig"]["id"] for kept in configs("list", id=task)] == ["a", "b"]
    assert configs("delete", id=task, pushNotificationConfigId="b") is None
    assert configs("get", id=task)["pushNotificationConfig"]["url"] == config["url"]

    gateway.a2a.send("large", task=task)
    post = hook.first(config["url"], '"completed"')
    assert (post.json["kind"], post.json["id"]) == ("task", task)
    assert post.json["artifacts"][0]["parts"] == [{"kind": "text", "text": "large"}]
    assert (post.headers["Authorization"], post.headers["X-A2A-Notification-Token"]) == ("Basic YQ==", "t0")
    assert not hook.posts(other["pushNotificationConfig"]["url"], '"completed"')


def test_a_client_of_0_1_is_told_under_the_id_that_it_chose(gateway, hook):
    first, second = hook.new(), hook.new()
    gateway.a2a.rpc(
        "tasks/send", {"id": "mine", "message": old_message("type", "Size?"), "pushNotification": {"url": first}}
    )
    assert hook.first(first, "input-required").json["id"] == "mine"
    replaced = {"id": "mine", "pushNotificationConfig": {"url": second, "token": "t0"}}
    for reply in [
        gateway.a2a.rpc("tasks/pushNotification/set", replaced),
        gateway.a2a.rpc("tasks/pushNotification/get", {"id": "mine"}),
    ]:
        assert (reply["id"], reply["pushNotificationConfig"]["url"]) == ("mine", second)

    gateway.a2a.rpc("tasks/send", {"id": "mine", "message": old_message("type", "large")})
    post = hook.first(second, '"completed"')
    assert (post.json["id"], post.json["artifacts"][0]["parts"]) == ("mine", [{"type": "text", "text": "large"}])
    assert not hook.posts(first, '"completed"')


def test_a_task_that_ends_at_once_or_fails_is_reported(gateway, hook):
    for skill, state in [("probe__count", "COMPLETED"), ("probe__trap", "FAILED")]:
        settings = {"taskPushNotificationConfig": {"url": hook.new()}}
        gateway.a2a.rpc("SendMessage", {"message": message({}, skill=skill), "configuration": settings})
        hook.first(settings["taskPushNotificationConfig"]["url"], state)


def test_a_busy_webhook_is_tried_again_and_one_that_refuses_is_not(gateway, hook):
    refusing, busy = hook.new(*[Response(status=403)] * 9), hook.new()
    task = parked(gateway, refusing, busy)
    hook.replies[busy.removeprefix(hook.url)] += [Response(status=503), Response(status=429)]
    gateway.a2a.cancel(task)
    eventually(lambda: len(hook.posts(busy, "CANCELED")) == 3)
    assert len(hook.posts(refusing, "CANCELED")) == 1


def test_configs_and_undelivered_notifications_survive_a_crash(lab, hook):
    gateway = lab.serve(PROBE + ALLOW, HOOK=hook.url)
    down, waiting = hook.new(*[Response(status=503)] * 9), hook.new()
    gateway.a2a.send("large", task=parked(gateway, down))
    task = parked(gateway, waiting)
    hook.first(down, "COMPLETED")
    eventually(lambda: gateway.log.count("tried again") == len(hook.posts(down)))
    gateway.process.kill()
    tries = len(hook.posts(down))
    hook.replies[down.removeprefix(hook.url)].clear()

    lab.serve(HOOK=hook.url).a2a.send("small", task=task)
    assert Task(eventually(lambda: hook.posts(down)[tries:])[-1].json["task"]).text == "large"
    assert Task(hook.first(waiting, "COMPLETED").json["task"]).text == "small"


def test_a_private_address_is_refused_however_it_is_spelled(gateway, lab):
    private = lab.web(lambda _: Response())
    task = parked(gateway)
    hosts = ["127.0.0.1", "localhost", "127.1", "2130706433", "0x7f000001", "[::ffff:127.0.0.1]"]
    urls = [f"http://{host}:{private.server_port}/" for host in hosts] + [f"ftp://127.0.0.1:{private.server_port}/", ""]
    for url in urls:
        with pytest.raises(RpcError, match="-32602"):
            gateway.a2a.rpc("CreateTaskPushNotificationConfig", {"taskId": task, "url": url})
    settings = {"taskPushNotificationConfig": {"url": private.url}}
    with pytest.raises(RpcError, match="-32602"):
        gateway.a2a.rpc("SendMessage", {"message": message("hi", context="refused"), "configuration": settings})
    assert gateway.a2a.rpc("ListTasks", {"contextId": "refused"})["tasks"] == []
    assert private.requests == []


def test_an_allowed_webhook_cannot_redirect_to_a_private_address(gateway, hook, lab):
    private = lab.web(lambda _: Response())
    redirecting = hook.new(*[Response(status=307, headers={"Location": private.url})] * 9)
    settings = {"taskPushNotificationConfig": {"url": redirecting}}
    asked = gateway.a2a.rpc("SendMessage", {"message": message("Size?", skill="probe__ask"), "configuration": settings})
    hook.first(redirecting, "INPUT_REQUIRED")
    gateway.a2a.cancel(asked["task"]["id"])
    # A webhook's deliveries go one after another, so the first is over.
    hook.first(redirecting, "CANCELED")
    assert private.requests == []


def test_the_address_is_checked_again_at_each_delivery(lab, hook):
    private = Hook(lab)
    gateway = lab.serve(PROBE + "push.private_network = true")
    no_longer, still = private.new(), hook.new(Response(status=503))
    task = parked(gateway, no_longer, still)
    gateway.stop()
    lab.serve(PROBE + ALLOW, HOOK=hook.url).a2a.cancel(task)
    eventually(lambda: len(hook.posts(still)) == 2)
    assert not private.posts(no_longer, "CANCELED")


def test_a_task_takes_ten_configs_and_only_from_its_caller(gateway, hook):
    def create(caller, name):
        return caller.a2a.rpc("CreateTaskPushNotificationConfig", {"taskId": task, "id": name, "url": hook.new()})

    task, bob = parked(gateway), gateway.with_key("bob-key")
    for name in "01234567890":
        create(gateway, name)
    with pytest.raises(RpcError, match=r"-32602.*10"):
        create(gateway, "eleventh")
    with pytest.raises(RpcError, match="-32001"):
        create(bob, "0")
    for method in [
        "GetTaskPushNotificationConfig",
        "ListTaskPushNotificationConfigs",
        "DeleteTaskPushNotificationConfig",
    ]:
        with pytest.raises(RpcError, match="-32001"):
            bob.a2a.rpc(method, {"taskId": task, "id": "0"})
    assert len(gateway.a2a.rpc("ListTaskPushNotificationConfigs", {"taskId": task})["configs"]) == 10


def test_a_token_cannot_add_a_header(gateway, hook):
    config = {"taskId": parked(gateway), "url": hook.new(), "token": "t0\r\nX-Admin: yes"}
    with pytest.raises(RpcError, match="-32602"):
        gateway.a2a.rpc("CreateTaskPushNotificationConfig", config)
