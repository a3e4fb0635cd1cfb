"""A database for the tests of replicas and upgrades."""

import pytest

from harness.postgres import Postgres

pytest.register_assert_rewrite("injection.clients", "injection.office")


@pytest.fixture(scope="session")
def postgres():
    """Shared, so a test that stops it must start it again."""
    with Postgres() as server:
        yield server
