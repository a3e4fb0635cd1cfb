"""Which operations are offered, and what `check` says of the others."""

import json

import pytest

from protocols.openapi_apis import (
    JSON,
    Api,
    description,
    lines_about,
    operation,
    ref,
    taking,
)

SHOP = description(
    {
        "/orders": {
            "get": operation("orders/list", tags=["Orders"]),
            "post": operation("orders/create", tags=["Orders", "Writing"]),
        },
        "/users": {"get": operation("listUsers", tags=["People"]), "delete": operation("purge", tags=["Writing"])},
        "/health": {"get": {}},
    }
)
PICKS = {
    "by_name": (["orders_*"], {"orders_list", "orders_create"}),
    "by_id": (["orders/list"], {"orders_list"}),
    "by_tag": (["Writing"], {"orders_create", "purge"}),
    "by_several": (["get_health", "Peo*"], {"get_health", "listUsers"}),
}
# Each with a word of the reason.
UNFIT = {
    "dangling": (operation("dangling", {"$ref": "#/components/parameters/Gone"}), "Gone"),
    "no_file": ({"$ref": "absent.yaml"}, "absent.yaml"),
    "no_schema": (taking("no_schema", {JSON: ref("Lost")}), "Lost"),
}


def offered(gateway, upstream: str) -> set[str]:
    return {name.removeprefix(f"{upstream}__") for name in gateway.tools() if name.startswith(f"{upstream}__")}


@pytest.fixture(scope="module")
def other(module_lab):
    return Api(module_lab)


@pytest.fixture(scope="module")
def gateway(module_lab, module_api, other):
    api = module_api
    config = "".join(api.upstream(name, SHOP, f"operations = {json.dumps(pick)}") for name, (pick, _) in PICKS.items())
    config += api.upstream("slip", SHOP, 'operations = ["purge", "invoices*"]')
    unfit = {f"/{name}": {"post": spec} for name, (spec, _) in UNFIT.items()}
    config += api.upstream("unfit", description(unfit | {"/sound": {"get": operation("sound")}}))
    paths = {
        "/main": {"get": operation("main")},
        "/upload": {"post": operation("upload", servers=[{"url": other.url}])},
    }
    config += api.upstream("real", description(paths, servers=[{"url": api.url}]))
    config += api.upstream("stand_in", description(paths, servers=[{"url": module_lab.dead_url()}]))
    return module_lab.serve(config)


@pytest.fixture(scope="module")
def checked(gateway, module_lab):
    return module_lab.cli("check")


@pytest.mark.parametrize("upstream", PICKS)
def test_operations_picks_a_part(gateway, upstream):
    assert offered(gateway, upstream) == PICKS[upstream][1]


def test_an_operation_that_was_not_picked_cannot_be_called(gateway, api):
    assert gateway.call("by_id__purge").failed("not-found")
    assert not api.requests


def test_check_notes_a_pattern_that_fits_nothing(checked):
    assert lines_about(checked, "invoices*"), checked.stdout
    assert not lines_about(checked, "Peo*")


@pytest.mark.parametrize("name", UNFIT)
def test_check_names_an_operation_that_cannot_be_offered_with_the_reason(gateway, checked, name):
    assert offered(gateway, "unfit") == {"sound"}
    assert lines_about(checked, f"POST /{name}", UNFIT[name][1]), checked.stdout


def test_notes_do_not_fail_the_check(checked):
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_an_operation_at_another_origin_is_left_out(gateway, checked, other):
    assert offered(gateway, "real") == {"main"}
    assert lines_about(checked, "POST /upload", other.url.removeprefix("http://")), checked.stdout


def test_a_stand_in_for_the_whole_api_gets_that_operation_too(gateway, api, other):
    assert api.sent_by(gateway, "stand_in__upload").path == "/upload"
    assert not other.requests


def test_check_fails_if_the_api_accepts_no_connection(lab):
    lab.write("shop.json", json.dumps(SHOP))
    lab.write("sandgate.toml", 'upstreams.shop = { openapi = "shop.json", base_url = "${API}" }')

    assert lab.cli("check", API=Api(lab).url).returncode == 0
    result = lab.cli("check", API=lab.dead_url())
    assert result.returncode != 0
    assert lines_about(result, "shop")
