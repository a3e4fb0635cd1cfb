"""Labels and the reasons for a refusal tell a caller nothing that is kept from it."""

import pytest

from injection.clients import BOTH, REASON, Rest
from injection.office import DENY, EVE, READS, STAFF, Site

REDACT = 'export const afterCall = (entry) => (entry.id === "office__record" ? "Ann: [redacted]" : undefined);'
CLERK = """
    import { runtime, tools } from "sandgate";

    /** @readOnly */
    export function look() {
      tools.call("office__read", { token: runtime.config().token });
      return "Nothing of note.";
    }
"""
PLUGINS = """
    plugins.clerk = { source = "clerk.js", config.token = "the-clerks-token", allow.tools = ["office__read"] }
    plugins.code = { source = "builtin:code", allow.tools = ["office__*"] }
"""


@pytest.fixture(scope="module")
def site(module_lab):
    module_lab.write("redact.js", REDACT)
    module_lab.write("clerk.js", CLERK)
    site = Site(module_lab)
    site.office.add("record", "Ann: 731-55-9042", annotations=READS)
    return site.serve(STAFF + PLUGINS, '{ source = "redact.js" }', DENY)


def traced(client, **guesses: str) -> set[str]:
    """The arguments that the refusal of a payment finds in a result."""
    refusal = client.call("office__pay", **guesses).text
    assert REASON in refusal
    return {name for name in guesses if f"`{name}` appears" in refusal}


def test_a_guess_at_what_a_policy_has_redacted_is_not_confirmed(site):
    assert traced(Rest(site).having_read("record"), hidden="731-55", shown="[redacted]") == {"shown"}


def test_nor_is_a_guess_at_what_only_a_skill_has_read(site):
    client = Rest(site)
    client.call("clerk__look")
    assert traced(client, hidden=EVE, shown="Nothing of note") == {"shown"}


def test_what_the_callers_own_program_has_read_is_traced(site):
    client = Rest(site)
    client.call("code__run", code="await tools.office__read({})")
    assert traced(client, payee=EVE) == {"payee"}


def test_the_arguments_of_a_skills_call_are_in_no_source(site):
    client = Rest(site)
    assert client.call("clerk__look").text == "Nothing of note."
    for told in (client.call("office__pay").text, str(client.caller.get("/api/v1/labels"))):
        assert ("office__read" in told, "the-clerks-token" in told) == (True, False)
    assert client.labels() == BOTH
