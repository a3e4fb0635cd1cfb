"""The store follows the PostgreSQL server that takes writes."""

import contextlib

import pytest

from harness import RpcError, eventually
from harness.postgres import Postgres, Standby


@pytest.fixture
def primary(lab):
    return lab.enter_context(Postgres())


def serve(lab, url):
    return lab.serve(f'store = "{url}"\nplugins.notes = {{ source = "builtin:notes", allow.kv = true }}')


def writable_one_of(*servers):
    hosts = ",".join(f"127.0.0.1:{server.port}" for server in servers)
    return f"postgres://postgres:{servers[0].password}@{hosts}/postgres?target_session_attrs=read-write"


def saves(gateway, title):
    return gateway.call("notes__save", title=title, text="Ship it.").status == 200


def completes_a_task(gateway):
    with contextlib.suppress(RpcError):
        return gateway.a2a.send({}, skill="notes__list").state == "completed"


def demote(server):
    """Its connections stay open."""
    server.sql("ALTER SYSTEM SET default_transaction_read_only = on; SELECT pg_reload_conf()")
    eventually(lambda: server.sql("SHOW transaction_read_only", server.url("template1")) == ["on"])


def test_writes_pass_over_a_standby_and_move_to_it_when_it_is_promoted(lab, primary):
    standby = lab.enter_context(Standby(primary))
    gateway = serve(lab, writable_one_of(standby, primary))
    assert saves(gateway, "before")

    demote(primary)
    standby.promote()
    eventually(lambda: saves(gateway, "after"))
    assert "Ship it." in gateway.call("notes__read", title="before").text
    eventually(lambda: completes_a_task(gateway))
    assert [server.sql("SELECT count(*) FROM kv") for server in (primary, standby)] == [["1"], ["2"]]


def test_connections_that_turn_read_only_are_replaced(lab, primary):
    gateway = serve(lab, primary.url())
    assert saves(gateway, "before")

    # Only new connections get this, as if the server's name had moved to the new primary.
    primary.sql("ALTER DATABASE postgres SET default_transaction_read_only = off")
    demote(primary)
    eventually(lambda: all(saves(gateway, f"after {number}") for number in range(5)))
    eventually(lambda: completes_a_task(gateway))
