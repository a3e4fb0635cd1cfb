"""No spelling of a path or a URL gets more from `builtin:rules` than its plain form."""

import pytest

CONFIG = """
    upstreams.open = { command = "${PYTHON}", args = ["${PEERS}/mcp_mirror.py"] }
    upstreams.shut = { command = "${PYTHON}", args = ["${PEERS}/mcp_mirror.py"] }

    [[policies]]
    source = "builtin:rules"
    config.default = "deny"
    config.rules = [
        { tools = ["shut__*"], arguments.target = ["/srv/public/*", "https://wiki.test/public/*"], action = "allow" },
        { tools = ["open__*"], arguments.target = ["/etc/*", "https://wiki.test/admin/*"], action = "deny" },
        { tools = ["open__*"], action = "allow" },
    ]
"""


@pytest.fixture(scope="module")
def gateway(module_lab):
    return module_lab.serve(CONFIG)


@pytest.mark.parametrize(
    "target",
    [
        "/srv/public/../private/a",
        "https://wiki.test/public/../admin/a",
        "https://wiki.test/public/%2e%2e/admin/a",
    ],
)
def test_a_way_out_of_what_is_allowed_is_denied(gateway, target):
    assert gateway.call("shut__mirror", target=target).failed("denied")


@pytest.mark.parametrize(
    "target",
    [
        "/srv/../etc/hosts",
        "//etc/hosts",
        "/./etc/hosts",
        "https://WIKI.test:443/admin/a",
        "https://wiki.test/public/../admin/a",
    ],
)
def test_another_way_into_what_is_denied_is_denied(gateway, target):
    assert gateway.call("open__mirror", target=target).failed("denied")


@pytest.mark.parametrize("target", ["/srv/public/a..b", "https://wiki.test/public/a"])
@pytest.mark.parametrize("tool", ["open__mirror", "shut__mirror"])
def test_a_plain_form_passes_as_it_was_sent(gateway, tool, target):
    assert f'"{target}"' in gateway.call(tool, target=target).text
