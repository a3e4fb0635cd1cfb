"""A person with a JWT and a bare browser, and what the gateway's answers to them say."""

import contextlib
import itertools
import json
import re

import httpx

from harness import Gateway, Lab, Reply, Task, eventually, sandgate
from harness.process import PATIENCE
from operating.issuer import Issuer

LINK = re.compile(r"http://[\w.:]+/connect/[^\s\"]*\w")


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


class Person(contextlib.ExitStack):
    """`name` is their subject, at the issuer and upstream alike. `browser` keeps cookies and follows no redirect."""

    numbers = itertools.count(1)

    def __init__(self, issuer: Issuer, name: str):
        super().__init__()
        self.name = f"{name}{next(self.numbers)}"
        self.caller = f"jwt:{self.name}"
        self.token = issuer.token(sub=self.name)
        self.browser = self.enter_context(httpx.Client(timeout=PATIENCE, trust_env=False, verify=False))

    def at(self, gateway: Gateway) -> Gateway:
        seen = gateway.with_key(self.token)
        self.callback(seen.http.close)
        return seen

    def open(self, link: str) -> httpx.Response:
        return self.browser.get(link, headers=bearer(self.token))

    def allow(self, authorization_url: str) -> str:
        """Consents at the authority. Gives the callback's URL, which it has not opened."""
        return self.browser.get(authorization_url, headers={"X-Person": self.name}).headers["Location"]

    def begin(self, link: str) -> str:
        """Follows a link up to the callback."""
        response = self.open(link)
        assert response.status_code == 303, response.text
        return self.allow(response.headers["Location"])

    def finish(self, callback: str) -> None:
        response = self.browser.get(callback)
        assert response.status_code == 303, response.text
        assert "ui/#/accounts?connected=" in response.headers["Location"]

    def consent(self, link: str) -> None:
        self.finish(self.begin(link))

    def log_in(self, lab: Lab, account: str) -> None:
        """Runs `sandgate login`, as the operator."""
        login = lab.spawn("login", [sandgate(), "login", account])
        url = login.wait_for(lambda: re.search(r"^(http://\S+)\n", login.log, re.MULTILINE))[1]
        self.browser.get(self.allow(url))
        assert login.popen.wait(PATIENCE) == 0, login.log

    def accounts(self, gateway: Gateway) -> dict[str, dict]:
        return {account["name"]: account for account in self.at(gateway).get("/api/v1/accounts")["accounts"]}

    def connected(self, gateway: Gateway) -> set[str]:
        return {name for name, account in self.accounts(gateway).items() if account["connected"]}

    def connect(self, gateway: Gateway, account: str) -> None:
        self.consent(self.accounts(gateway)[account]["url"])


def parked(reply: Reply) -> Task:
    """The task of a REST call that waits for consent."""
    assert reply.status == 202, reply.body
    task = Task(reply.body["task"])
    assert task.state == "auth-required", task
    return task


def link_of(task: Task) -> str:
    return task["metadata"]["waiting"]["url"]


def reaches(gateway: Gateway, task: dict, *states: str) -> Task:
    """Waits for one of those states, and fails at once if the task ends in another."""

    def settled() -> Task | None:
        now = Task(gateway.get(f"/api/v1/tasks/{task['id']}"))
        return now if now.state in (*states, "completed", "failed", "canceled") else None

    now = eventually(settled)
    assert now.state in states, now["status"]
    return now


def who(answer: Reply | Task | dict) -> str:
    """Whom a service took the caller for."""
    said = json.dumps(answer.parts if isinstance(answer, Reply | Task) else answer)
    found = re.search(r"Hello, (\w+)", said)
    assert found, said
    return found[1]
