"""The two halves of a file's `served` fixture, an MCP server and the gateway in front of it; and a REST API."""

import pytest

from protocols.openapi_apis import Api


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


@pytest.fixture(scope="module")
def module_api(module_lab):
    return Api(module_lab)


@pytest.fixture
def api(module_api):
    """The REST API of a file's gateway, with only this test's requests."""
    return module_api.reset()
