"""Who vouches for a team's people, at the gateway's doors and at its upstreams; and a database for replicas."""

import pytest

pytest.register_assert_rewrite("team.people", "team.services")

from harness.postgres import Postgres  # noqa: E402 (pytest must be told before the imports)
from operating.issuer import Issuer  # noqa: E402
from team.people import Person  # noqa: E402
from team.services import new_authority  # noqa: E402


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def issuer(module_lab):
    """Signs the JWTs that people show the gateway."""
    return module_lab.enter_context(Issuer())


@pytest.fixture(scope="module")
def authority(module_lab, issuer):
    """Gives out the tokens that upstreams take."""
    return new_authority(module_lab, issuer)


@pytest.fixture
def ann(issuer):
    """Somebody new for each test, so that a file's tests can share a gateway."""
    with Person(issuer, "ann") as person:
        yield person


@pytest.fixture
def bob(issuer):
    with Person(issuer, "bob") as person:
        yield person
