"""The line that the Plugins page offers for a denial, pasted into the config."""

import pytest
from playwright.sync_api import expect

from console.grants import paste
from harness import Response
from upstreams.servers import Quiet

PROBE = '[plugins.probe]\nsource = "${PROBE}"\n'


def allow(console, lab, advice):
    """Follows the advice for the probe's one denial, and waits until the page says that it is mended."""
    denial = console.page.get_by_role("article", name="probe").locator(".denials li")
    expect(denial).to_contain_text(advice)
    expect(denial).not_to_contain_text("Now allowed")
    allowed = paste(lab, denial.locator("code"))
    expect(denial).to_contain_text("Now allowed")
    expect(denial).not_to_contain_text("To allow it")
    return allowed


def test_the_line_for_a_new_key_is_added(console, lab):
    gateway = lab.serve(PROBE)
    assert gateway.call("probe__kv", op="get", key="count").failed("denied")
    console.open_as_operator(gateway, "plugins")
    assert allow(console, lab, "add this to [plugins.probe]") == {"kv": True}
    assert gateway.call("probe__kv", op="get", key="count").status == 200


def test_the_line_after_a_redirect_names_the_refused_origin_and_keeps_the_first(console, lab):
    second = lab.web(lambda _: Response("Here."))
    first = lab.web(lambda _: Response("", 302, {"Location": second.url}))
    gateway = lab.serve(PROBE + f'allow.http = ["{first.url}"]')
    assert gateway.call("probe__http", url=first.url).failed("denied")
    console.open_as_operator(gateway, "plugins")
    assert allow(console, lab, "replace allow.http in [plugins.probe]") == {"http": [first.url, second.url]}
    assert gateway.call("probe__http", url=first.url).data["body"] == "Here."


@pytest.mark.parametrize(
    ("key", "earlier", "tool", "arguments"),
    [
        ("tools", "calc__*", "probe__call", {"name": "crm__greet"}),
        ("upstreams", "shop", "probe__mcp", {"upstream": "crm", "op": "list-tools"}),
    ],
)
def test_the_line_for_a_tool_or_an_upstream_keeps_the_earlier_grants(console, lab, key, earlier, tool, arguments):
    url = lab.web(Quiet()).url
    sources = f'plugins.calc.source = "builtin:calc"\nupstreams.crm.mcp = "{url}"\nupstreams.shop.mcp = "{url}"\n'
    gateway = lab.serve(sources + PROBE + f'allow.{key} = ["{earlier}"]')
    assert gateway.call(tool, **arguments).status != 200
    console.open_as_operator(gateway, "plugins")
    assert earlier in allow(console, lab, f"replace allow.{key} in [plugins.probe]")[key]
    assert gateway.call(tool, **arguments).status == 200
