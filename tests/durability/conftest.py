"""A ledger for each file of tests, and each kind of store."""

import pytest

from durability.ledger import Ledger
from harness.postgres import Postgres


@pytest.fixture(scope="module")
def ledger():
    with Ledger() as ledger:
        yield ledger


@pytest.fixture(scope="session")
def postgres():
    """Shared, so a test that stops it must start it again."""
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def new_store(request):
    """Gives the config of an empty store."""
    if request.param == "sqlite":
        return lambda: ""
    server = request.getfixturevalue("postgres")
    # A restarted replica waits for the lease of its former self.
    return lambda: f'store = "{server.database()}"\ntasks.lease = "3s"\n'
