"""An earlier release kept no labels, so whatever may hold a tool's result has both."""

import contextlib
import gzip
import sqlite3

import pytest

from durability.ledger import Ledger
from harness import ROOT, say, use
from harness.guests import build_plugin
from injection.clients import BOTH, CLEAN, REASON, Chat, Rest, Skills
from injection.office import DENY, Site

STORED = ROOT / "tests" / "e2e" / "stored"
NOTES = 'plugins.notes = { source = "builtin:notes", allow.kv = true }\n'
# It copies the note to a context that has no history.
MORE = """
    INSERT INTO kv SELECT plugin, '15:anonymous:fresh/milk', value FROM kv WHERE plugin = 'notes';
"""


@pytest.fixture(params=["format-2", "format-2-postgres"])
def restore(request, lab):
    """Loads the dump and then any further statements, and gives the config of that store."""

    def restore(then=""):
        script = gzip.decompress((STORED / f"{request.param}.sql.gz").read_bytes()).decode()
        if "postgres" in request.param:
            server = request.getfixturevalue("postgres")
            server.sql(f"{script}\nSET search_path = public;{then}", url := server.database())
            return f'store = "{url}"\n'
        with contextlib.closing(sqlite3.connect(lab.directory / "sandgate.db")) as database:
            database.executescript(script + then)
        return ""

    return restore


def test_old_conversations_and_stored_values_have_both_and_new_ones_none(lab, restore):
    site = Site(lab).serve(restore(MORE) + NOTES, DENY)
    old = Chat(site, site.gateway, "kept")
    assert "earlier release" in old.call("office__pay").text
    assert old.labels() == BOTH

    reader = Skills(site, site.gateway, "fresh")
    assert reader.may_pay()
    assert (reader.call("notes__read", title="milk").text, reader.labels()) == ("2 litres", BOTH)
    assert [kind(site, site.gateway).labels() for kind in (Chat, Rest)] == [CLEAN, CLEAN]


def test_an_unfinished_task_has_both(lab, restore):
    ledger = lab.enter_context(Ledger())
    orders = build_plugin(ROOT / "tests" / "guests" / "orders")
    config = ledger.config() + 'plugins.orders = { source = "${ORDERS}", allow.tools = ["ledger__write"] }\n'
    site = Site(lab).serve(restore() + config, DENY, ORDERS=orders)
    site.model.script(use("office__lookup"), say("I may not."))

    _, asking = site.admin.get("/api/v1/tasks?contextId=parked")["tasks"]
    assert site.gateway.a2a.send("Yes", task=asking["id"]).text == "I may not."
    assert all(REASON in result for result in site.model.seen[-1].results)
    assert (ledger.counts(), site.office.ran("lookup")) == ({}, [])
