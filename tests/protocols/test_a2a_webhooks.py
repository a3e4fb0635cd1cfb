"""A webhook is called whoever sets it, and its secrets go nowhere else."""

import pytest

from harness import Response, Task, eventually
from harness.a2a import message


@pytest.fixture(scope="module")
def hook(module_lab):
    moved = Response(status=307, headers={"Location": "/elsewhere"})
    return module_lab.web(lambda post: moved if post.path == "/moved" else Response())


@pytest.fixture(scope="module")
def dead_url(module_lab):
    return module_lab.dead_url()


@pytest.fixture(scope="module")
def gateway(module_lab, hook, dead_url):
    config = 'plugins.probe.source = "${PROBE}"\npush.allow = ["${HOOK}", "${DEAD}"]'
    return module_lab.serve(config, HOOK=hook.url, DEAD=dead_url)


def send(gateway, url: str, text: str, **fields) -> Task:
    settings = {"taskPushNotificationConfig": {"url": url, "token": "t0"}}
    return Task(gateway.a2a.rpc("SendMessage", {"message": message(text, **fields), "configuration": settings})["task"])


def posts(hook, path: str, word: str = "") -> list:
    return [post for post in hook.requests if post.path == path and word.encode() in post.body]


def test_a_message_that_names_its_language_as_hivemind_does_keeps_its_webhook(gateway, hook):
    task = send(gateway, f"{hook.url}/spoken", "Hallo", skill="probe__echo", metadata={"lang": "de-DE"})
    told = Task(eventually(lambda: posts(hook, "/spoken", "COMPLETED"))[0].json["task"])
    assert (told["id"], told.text) == (task["id"], "Hallo")


def test_a_redirect_is_not_followed_even_to_an_allowed_origin(gateway, hook):
    task = send(gateway, f"{hook.url}/moved", "Which size?", skill="probe__ask")
    eventually(lambda: posts(hook, "/moved", "INPUT_REQUIRED"))
    gateway.a2a.cancel(task["id"])
    # A webhook's deliveries go one after another, so the first is over.
    eventually(lambda: posts(hook, "/moved", "CANCELED"))
    assert posts(hook, "/elsewhere") == []


def test_the_path_of_an_unreachable_webhook_is_not_logged(gateway, dead_url):
    task = send(gateway, f"{dead_url}/services/s3cret-path", "hi", skill="probe__echo")
    eventually(lambda: any("a webhook failed" in line and task["id"] in line for line in gateway.log.splitlines()))
    assert "s3cret-path" not in gateway.log
