"""The two halves of a file's `served` fixture: an MCP server, and the gateway in front of it."""

import pytest


@pytest.fixture
def hotel(served):
    """With only this test's calls."""
    hotel, _ = served
    hotel.calls.clear()
    return hotel


@pytest.fixture
def gateway(served):
    _, gateway = served
    return gateway
