"""Unit tests run with plain `pytest`. `sandgate.testing` says what stands in for the gateway."""

import pytest
from sandgate import testing


@pytest.fixture(autouse=True)
def empty_kv_and_config() -> None:
    testing.reset()
