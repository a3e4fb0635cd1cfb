"""A running gateway, as one caller sees it."""

import re
from pathlib import Path

import httpx

from .a2a import A2A
from .process import PATIENCE, Process
from .rest import Reply


class Gateway:
    def __init__(self, process: Process, directory: Path, headers: dict[str, str] | None = None):
        self.process = process
        self.directory = directory
        self.url = process.wait_for(lambda: re.search(r"Listening on (https?://[\w.:\[\]-]+)\S*\s", process.log))[1]
        self.url = self.url.replace("0.0.0.0", "127.0.0.1")
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False)
        self.a2a = A2A(self.http)
        self._operator: Gateway | None = None

    @property
    def log(self) -> str:
        return self.process.log

    def wait_until_ready(self) -> None:
        self.process.wait_for(lambda: self.http.get("/readyz").status_code == 200)

    def with_headers(self, headers: dict[str, str]) -> "Gateway":
        return Gateway(self.process, self.directory, headers)

    def with_key(self, key: str) -> "Gateway":
        return self.with_headers({"Authorization": f"Bearer {key}"})

    def operator_key(self) -> str | None:
        """The key that a gateway with no callers has made. A lab has one for each config that it has served."""
        files = Path(self.process.env["XDG_STATE_HOME"]).glob("sandgate/*/operator.key")
        for file in sorted(files, key=lambda file: file.stat().st_mtime, reverse=True):
            key = file.read_text().strip()
            if self.http.get("/api/v1/me", headers={"Authorization": f"Bearer {key}"}).status_code != 401:
                return key
        return None

    def as_operator(self) -> "Gateway":
        """The admin `local`, or a caller with no key if the gateway has made none."""
        if self._operator is None:
            key = self.operator_key()
            self._operator = self.with_key(key) if key else self.with_headers({})
        return self._operator

    def get(self, path: str) -> dict:
        response = self.http.get(path)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, path: str, body: object = None) -> Reply:
        response = self.http.post(path, json={} if body is None else body)
        return Reply(response.status_code, response.json())

    def card(self) -> dict:
        return self.get("/.well-known/agent-card.json")

    def tools(self) -> dict[str, dict]:
        return {tool["name"]: tool for tool in self.get("/api/v1/tools")["tools"]}

    def sources(self) -> dict[str, dict]:
        admin = self if {"authorization", "x-api-key"} & set(self.http.headers) else self.as_operator()
        return {source["name"]: source for source in admin.get("/api/v1/sources")["sources"]}

    def call(self, tool: str, /, **arguments: object) -> Reply:
        """Calls a tool over REST. `tool` may end in `?protocol=NAME`."""
        return self.post(f"/api/v1/tools/{tool}", arguments)

    def stop(self) -> int:
        return self.process.stop()
