"""A browser, and a gateway with one of everything that the console shows."""

import pytest

from console.browser import Console, chromium

CONFIG = """
    agent.name = "Front desk"
    plugins.calc.source = "builtin:calc"
    plugins.notes = { source = "builtin:notes", allow.kv = true }
    plugins.probe = { source = "${PROBE}", allow.tools = ["calc__*", "notes__*"] }

    [callers]
    ada = { key = "ada-key", admin = true }
    boss = { key = "boss-key", approve = ["notes__*"] }
    clerk = { key = "clerk-key", agent_ids = ["bot-*"] }

    [[policies]]
    name = "house-rules"
    source = "builtin:rules"
    config = { confirm = ["notes__save"], deny = ["notes__delete"] }
"""


# For each module and not for the session, because Playwright's event loop would be in the way of other suites' own.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def console(browser, lab):
    """It takes `lab` so that the tab closes before the gateways stop, or a request under way would be a fault."""
    console = Console(browser)
    yield console
    console.page.close()
    assert console.faults == []


@pytest.fixture(scope="module")
def gateway(module_lab, model):
    """As the clerk sees it. Anthropic's wire format, because the scripted model counts tokens in that one."""
    return module_lab.serve(model.config("anthropic") + CONFIG).with_key("clerk-key")
