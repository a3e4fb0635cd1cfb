"""How an MCP client is asked for consent, and whose token lists an upstream's tools."""

import anyio
import mcp
import pytest

from harness import eventually
from peers.mcp_wire import ERAS
from protocols.mcp_clients import Stateless, connect, wire
from team.people import LINK, link_of, parked, reaches, who
from team.services import PER_CALLER, Service


@pytest.fixture(scope="module")
def service(module_lab, authority):
    return Service(module_lab, authority, "session", "desk", open=True)


@pytest.fixture(scope="module")
def gateway(module_lab, issuer, service):
    return module_lab.serve(issuer.config() + service.config())


def answering(action, then=lambda url: None):
    async def answer(_context, question):
        assert question.mode == "url"
        await anyio.to_thread.run_sync(then, question.url)
        return mcp.types.ElicitResult(action=action)

    return answer


def tasks_of(gateway):
    return [task["status"]["state"] for task in gateway.get("/api/v1/tasks")["tasks"]]


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
async def test_a_client_that_opens_urls_gets_the_result_of_its_first_call(gateway, service, ann, era):
    async with connect(ann.at(gateway), era, elicitation_callback=answering("accept", ann.consent)) as client:
        assert who(wire(await client.call_tool(service.tool, service.arguments()))) == ann.name
    assert service.notes_of(ann.name) == ["hi"]


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
async def test_declining_the_url_fails_the_call(gateway, service, ann, era):
    async with connect(ann.at(gateway), era, elicitation_callback=answering("decline")) as client:
        assert (await client.call_tool(service.tool, service.arguments())).is_error
    assert tasks_of(ann.at(gateway)) == ["TASK_STATE_FAILED"]


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
async def test_any_other_client_reads_the_link_and_calls_again(gateway, service, ann, era):
    async with connect(ann.at(gateway), era) as client:
        for _ in range(2):
            result = await client.call_tool(service.tool, service.arguments())
            assert result.is_error
    ann.consent(LINK.search(result.content[0].text)[0])
    eventually(lambda: tasks_of(ann.at(gateway)) == ["TASK_STATE_COMPLETED"])

    async with connect(ann.at(gateway), era) as client:
        assert who(wire(await client.call_tool(service.tool, service.arguments()))) == ann.name
    assert service.notes_of(ann.name) == ["hi"]


def test_a_client_that_only_fills_forms_gets_the_link_as_text(gateway, service, ann):
    result = Stateless(ann.at(gateway)).call(service.tool, service.arguments())
    assert result["isError"]
    assert LINK.search(result["content"][0]["text"])


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
async def test_a_consent_that_comes_after_the_wait_is_collected(lab, issuer, service, ann, era):
    gateway = lab.serve('approvals.wait = "1s"\n' + issuer.config() + service.config())
    async with connect(ann.at(gateway), era, elicitation_callback=answering("accept")) as client:
        result = await client.call_tool(service.tool, service.arguments())
        assert result.is_error
        ann.consent(LINK.search(result.content[0].text)[0])
        eventually(lambda: tasks_of(ann.at(gateway)) == ["TASK_STATE_COMPLETED"])
        assert who(wire(await client.call_tool(service.tool, service.arguments()))) == ann.name
    assert service.notes_of(ann.name) == ["hi"]


def test_a_server_that_lists_for_anyone_is_listed_with_no_token(gateway, service, ann, bob):
    ann.connect(gateway, "desk")
    assert who(service.call(ann.at(gateway))) == ann.name
    assert service.tool in bob.at(gateway).tools()
    assert (service.listed_as[0], service.lent) == (None, set())


@pytest.mark.parametrize("kind", ["session", "stateless"])
def test_one_persons_consent_lists_the_tools_for_all_and_lends_nothing_else(lab, issuer, authority, ann, bob, kind):
    service = Service(lab, authority, kind)
    gateway = lab.serve(issuer.config() + service.config())
    assert service.tool not in bob.at(gateway).tools()
    guess = parked(ann.at(gateway).call(f"{kind}__guess"))

    ann.consent(link_of(guess))

    assert reaches(ann.at(gateway), guess, "failed").failed("not-found")
    assert service.tool in bob.at(gateway).tools()
    parked(service.call(bob.at(gateway)))
    assert (service.calls, service.lent) == ([], set())
    gateway.stop()
    assert service.tool in bob.at(lab.serve()).tools()


def test_listing_moves_on_when_its_person_leaves(lab, issuer, authority, ann, bob):
    service = Service(lab, authority, "session")
    gateway = lab.serve(issuer.config() + service.config(PER_CALLER, 'list_interval = "1s"'))
    ann.connect(gateway, "session")
    eventually(lambda: ann.name in service.listed_as)
    bob.connect(gateway, "session")

    ann.at(gateway).post("/api/v1/accounts/session/disconnect")
    service.mcp.tool("Is new.")(lambda _: {}, "added")

    eventually(lambda: "session__added" in bob.at(gateway).tools())
    assert service.listed_as[-1] == bob.name


def test_list_as_names_whose_token_lists(lab, issuer, authority, ann, bob):
    service = Service(lab, authority, "stateless")
    gateway = lab.serve(issuer.config() + service.config(PER_CALLER, f'list_as = "{bob.caller}"'))
    for person in (ann, bob):
        person.connect(gateway, "stateless")
    eventually(lambda: service.tool in ann.at(gateway).tools())
    assert set(service.listed_as) == {bob.name}


def test_the_operators_login_lists_the_tools_and_serves_only_the_operator(lab, issuer, authority, ann, bob):
    service = Service(lab, authority, "session")
    lab.write("sandgate.toml", issuer.config() + service.config())
    bob.log_in(lab, "session")

    assert f"Hello, {bob.name}" in lab.cli("call", service.tool).stdout
    gateway = lab.serve()
    assert service.tool in ann.at(gateway).tools()
    parked(service.call(ann.at(gateway)))
