"""What can be run of `deploy/` and the workflows with no container engine."""

import json
import os
import shutil
from types import SimpleNamespace

import anyio
import grpc
import httpx
import mcp
import pytest
from a2a.types import a2a_pb2, a2a_pb2_grpc
from mcp.client.oauth import BearerAuth

from harness import A2A, CACHE, ROOT, Task, eventually, free_port
from harness.postgres import Postgres

DEPLOY = ROOT / "deploy"
KEY = "a-key-for-the-admin"


def tool(name):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], str(CACHE / "release" / "bin")]))
    assert found, f"{name} is missing: run scripts/setup"
    return found


@pytest.fixture(scope="module")
def stack(module_lab):
    """The Compose file's services as processes, with its variables and its files. Only the addresses differ."""
    lab = module_lab
    compose = [tool("docker-compose"), "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    result = lab.run(compose, SANDGATE_KEY=KEY, SANDGATE_STORE_KEY="a-key-for-the-store", POSTGRES_PASSWORD="secret")
    assert result.returncode == 0, result.stderr
    services = json.loads(result.stdout)["services"]

    postgres, account = lab.enter_context(Postgres()), services["postgres"]["environment"]
    user, password = account["POSTGRES_USER"], account["POSTGRES_PASSWORD"]
    postgres.sql(f"CREATE USER {user} PASSWORD '{password}'; CREATE DATABASE {user} OWNER {user}")

    replicas = []
    for address in services["proxy"]["environment"]["REPLICAS"].split():
        service = services[address.removesuffix(":8080")]
        variables = service["environment"]
        store = variables["SANDGATE_STORE"].replace("@postgres:5432", f"@127.0.0.1:{postgres.port}")
        config = service["volumes"][0]["source"]
        replicas.append(lab.serve(None, "--config", config, **variables | {"SANDGATE_STORE": store}).with_key(KEY))

    port, addresses = free_port(), " ".join(replica.url.removeprefix("http://") for replica in replicas)
    caddy = [tool("caddy"), "run", "--config", services["proxy"]["volumes"][0]["source"]]
    proxy = lab.spawn("caddy", caddy, port=port, BIND="127.0.0.1", PORT=port, REPLICAS=addresses, HOME=lab.directory)
    headers = {"Authorization": f"Bearer {KEY}"}
    http = lab.enter_context(httpx.Client(base_url=proxy.url, headers=headers, timeout=90, trust_env=False))
    return SimpleNamespace(url=proxy.url, http=http, a2a=A2A(http), replicas=replicas)


def test_the_proxy_is_on_the_card_and_needs_the_key(stack):
    assert stack.http.get("/.well-known/agent-card.json").json()["url"].rstrip("/") == stack.url
    assert stack.http.get("/api/v1/tools", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_a_streamed_task_is_known_to_both_replicas(stack):
    first, *_ = stack.a2a.stream("6 * 7", skill="calc__evaluate")
    assert [replica.a2a.get(first["task"]["id"]).text for replica in stack.replicas] == ["42", "42"]


def test_grpc_passes_the_proxy(stack):
    task = stack.a2a.send("6 * 7", skill="calc__evaluate")["id"]
    with grpc.insecure_channel(stack.url.removeprefix("http://"), [("grpc.enable_http_proxy", 0)]) as channel:
        ask = a2a_pb2_grpc.A2AServiceStub(channel).GetTask
        found = ask(a2a_pb2.GetTaskRequest(id=task), metadata=[("authorization", f"Bearer {KEY}")])
    assert found.artifacts[0].parts[0].text == "42"


def test_an_mcp_session_works_with_its_requests_at_either_replica(stack):
    async def calls():
        async with mcp.Client(f"{stack.url}/mcp", mode="legacy", auth=BearerAuth(KEY)) as client:
            return [await client.call_tool("calc__evaluate", {"expression": f"{n} + 1"}) for n in range(4)]

    assert [result.content[0].text for result in anyio.run(calls)] == ["1", "2", "3", "4"]


def test_each_replica_is_used_and_either_may_die(stack):
    """Last, because it ends a replica."""

    def seen_by_both():
        task = stack.a2a.send("1", skill="calc__evaluate")["id"]
        tasks.append(task)
        return all(any(task in replica.log for task in tasks) for replica in stack.replicas)

    tasks = []
    eventually(seen_by_both)
    stack.replicas[0].process.kill()
    assert {Task(stack.http.get(f"/api/v1/tasks/{task}").json()).text for task in tasks * 2} == {"1"}


def test_the_workflows_are_valid(lab):
    result = lab.run([tool("actionlint"), *(ROOT / ".github" / "workflows").iterdir()])
    assert result.returncode == 0, result.stdout + result.stderr
