"""`examples/media-buying`: a Wasm skill buys over MCP, A2A and REST, under a budget policy."""

import json

import pytest

from harness import eventually, sandgate
from harness.guests import build_plugin, run_toolchain
from migration.iab import MEDIA_BUYING

CAMPAIGN = {"account": "a1", "channel": "ctv", "impressions": 200_000, "max_cpm": 28}

# The first run builds a Python component, and compiles it.
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def gateway(module_lab, seller):
    component = module_lab.write("campaign/campaign.wasm", build_plugin(MEDIA_BUYING / "campaign").read_bytes())
    # Fills the compile cache, which can take a debug build longer than a gateway is given to start.
    run_toolchain([sandgate(), "plugin", "inspect", component], module_lab.directory)
    return module_lab.serve((MEDIA_BUYING / "sandgate.toml").read_text(), SELLER_URL=seller.url)


def book(gateway, **changes):
    return gateway.a2a.send(CAMPAIGN | changes, skill="campaign__book")


def test_the_command_in_the_readme_lists_haggles_and_books(module_lab, gateway, seller):
    result = module_lab.cli("call", "campaign__book", json.dumps(CAMPAIGN | {"name": "Spring"}), SELLER_URL=seller.url)

    assert json.loads(result.stdout).items() >= {"product": "ctv-day", "cpm": 27, "budget": 5400}.items()
    assert seller.log.splitlines()[-4:] == [
        "MCP: list_products",
        "A2A: I offer $24.00 CPM for ctv-day",
        "A2A: I offer $27.00 CPM for ctv-day",
        "REST: create_order Spring",
    ]


def test_a_large_order_waits_for_approval_and_is_booked_once(gateway, seller):
    held = book(gateway, name="Summer", impressions=1_000_000)
    assert held["metadata"]["waiting"]["arguments"]["budget"] == 27_000
    assert "Summer" not in seller.log
    haggling = seller.log.count("I offer")

    assert gateway.as_operator().post(f"/api/v1/tasks/{held['id']}/approve").status == 200

    eventually(lambda: gateway.a2a.get(held["id"]).state != "working")
    assert gateway.a2a.get(held["id"]).data["budget"] == 27_000
    assert (seller.log.count("REST: create_order Summer"), seller.log.count("I offer")) == (1, haggling)


def test_an_order_over_the_budget_never_reaches_the_seller(gateway, seller):
    assert book(gateway, name="Autumn", impressions=2_000_000).failed("denied", "$50,000")
    assert "Autumn" not in seller.log


def test_the_skill_walks_away_from_a_high_price(gateway, seller):
    assert book(gateway, name="Winter", max_cpm=25).failed("failed", "$27.00")
    assert "Winter" not in seller.log
