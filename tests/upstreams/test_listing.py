"""When an upstream's tools are listed, and where its list ends."""

import pytest

from harness import eventually
from operating.reloads import hang_up
from peers.a2a_scripted import scripted_agent
from peers.mcp_wire import ERAS, McpError
from upstreams.servers import Quiet


def names(gateway):
    return sorted(tool["name"] for tool in gateway.get("/api/v1/tools")["tools"])


def lists(server):
    return sum(call.method == "tools/list" for call in server.calls)


def skill(name):
    return {"id": name, "name": name, "description": "Greets.", "tags": []}


@pytest.mark.parametrize("era", ERAS)
def test_changes_that_nobody_announces_are_found_and_pass_the_policies(lab, era):
    server = Quiet(era)
    gateway = lab.serve(f"""
        upstreams.shop = {{ mcp = "{lab.web(server).url}", list_interval = "200ms" }}
        policies = [{{ source = "builtin:rules", config.hide = ["*secret"] }}]
    """)
    assert names(gateway) == ["shop__greet"]
    server.add("secret")
    server.add("wave")
    del server.lists["tools"]["greet"]
    eventually(lambda: names(gateway) == ["shop__wave"])
    assert gateway.call("shop__wave").text == "Hello."


def test_an_agents_new_skill_is_found(lab):
    skills = [skill("greet")]
    agent = scripted_agent(lab, {}, skills=skills)
    gateway = lab.serve(f'upstreams.desk = {{ a2a = "{agent.url}", list_interval = "200ms" }}')
    assert names(gateway) == ["desk__greet"]
    skills.append(skill("wave"))
    eventually(lambda: names(gateway) == ["desk__greet", "desk__wave"])


def test_sighup_lists_again_in_the_same_session(lab):
    server, skills = Quiet(), [skill("greet")]
    agent = scripted_agent(lab, {}, skills=skills)
    gateway = lab.serve(f'upstreams.shop.mcp = "{lab.web(server).url}"\nupstreams.desk.a2a = "{agent.url}"')
    sessions = set(server.sessions)
    server.add("wave")
    skills.append(skill("wave"))
    assert names(gateway) == ["desk__greet", "shop__greet"]

    hang_up(gateway)
    eventually(lambda: names(gateway) == ["desk__greet", "desk__wave", "shop__greet", "shop__wave"])
    assert set(server.sessions) == sessions


def paged(pages):
    """`pages` has the tools and the next cursor for each cursor. It refuses any other cursor."""
    server = Quiet()
    answer = server.answer

    def by_page(call):
        if call.method != "tools/list":
            return answer(call)
        if (cursor := call.params.get("cursor")) not in pages:
            raise McpError(-32602, "Invalid cursor")
        tools, following = pages[cursor]
        page = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in tools]}
        return page if following is None else page | {"nextCursor": following}

    server.answer = by_page
    return server


@pytest.mark.parametrize(
    "pages",
    [
        {None: ("a", ""), "": ("b", "3"), "3": ("c", None)},
        {None: ("abc", ""), "": ("abc", "")},
        {None: ("ab", "2"), "2": ("c", ""), "": ("ab", "2")},
        {None: ("abc", "")},
    ],
    ids=["a page like any other", "the only page", "the last page", "the end, and refused as a cursor"],
)
def test_an_empty_cursor_gives_each_tool_once(lab, pages):
    server = paged(pages)
    gateway = lab.serve(f'upstreams.shop.mcp = "{lab.web(server).url}"')
    assert names(gateway) == ["shop__a", "shop__b", "shop__c"]
    assert lists(server) < 10
