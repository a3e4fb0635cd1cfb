"""`scripts/try-openapi` passes a gateway that sends the right requests, and no other."""

import json
import shlex

import pytest

from harness import ROOT, sandgate

SCRIPT = ROOT / "scripts" / "try-openapi"
DESCRIPTIONS = ROOT / "tests" / "openapi_trial" / "descriptions"
SHOP = DESCRIPTIONS / "shop-3.0.yaml"


def try_openapi(lab, *args, binary=None):
    return lab.run([SCRIPT, *args], SANDGATE_BIN=binary or sandgate())


def misled(lab, old: str, new: str):
    """A gateway that goes wrong, because it reads a changed copy of the shop's description."""
    assert old in SHOP.read_text()
    changed = lab.write("changed.yaml", SHOP.read_text().replace(old, new))
    rewrite = shlex.quote(f's|^openapi = .*|openapi = "{changed}"|')
    binary = lab.write(
        "misled",
        f"""\
        #!/bin/sh
        sed {rewrite} sandgate.toml >misled.toml && mv misled.toml sandgate.toml
        exec {shlex.quote(str(sandgate()))} "$@"
        """,
    )
    binary.chmod(0o755)
    return binary


@pytest.mark.parametrize(
    ("name", "count"), [("swagger.yaml", 5), ("shop-3.0.yaml", 5), ("notes-3.1.yaml", 4), ("harbour/harbour.yaml", 2)]
)
def test_every_operation_is_right(lab, name, count):
    result = try_openapi(lab, DESCRIPTIONS / name, "--verbose")
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"{count}/{count} right" in result.stdout


@pytest.mark.parametrize(
    ("old", "new", "fault", "reason"),
    [
        ("explode: false", "explode: true", "sent wrong: GET /orders", "sizes"),
        # The request is valid without this optional parameter, but it is not the one that was asked for.
        ("name: q, in: query", "name: q, in: header", "sent wrong: GET /orders", "parameter q"),
        ("style: matrix", "style: simple", "sent wrong: PATCH /orders/{id}", "matrix"),
        ("encoding: { lines:", "encoding: { gift:", "sent wrong: POST /orders", "field"),
        ("/payments:", "/payment:", "sent wrong: POST /payments", "path"),
        ("application/pdf", "image/png", "sent wrong: PUT /receipts", "image/png"),
        ("operationId: pay", "operationId: pay\n      security: []", "sent wrong: POST /payments", "secret"),
        ("format: uuid", "maxLength: 3", "refused: GET /orders", "X-Trace"),
        ("schemas/Cash", "schemas/Gone", "not offered: POST /payments", "Gone"),
    ],
)
def test_a_gateway_that_goes_wrong_fails(lab, old, new, fault, reason):
    result = try_openapi(lab, SHOP, binary=misled(lab, old, new))

    assert result.returncode == 1, result.stdout + result.stderr
    assert "4/5 right" in result.stdout
    assert any(line.startswith(fault) and reason in line for line in result.stdout.splitlines()), result.stdout


def test_openapi_core_judges_too(lab):
    wrong = misled(lab, "name: sizes, in: query, explode: false", "name: sizes, in: query, style: pipeDelimited")
    assert "openapi-core says" in try_openapi(lab, SHOP, binary=wrong).stdout


@pytest.mark.parametrize(("total", "status"), [(100, 0), (99, 1)])
def test_an_operation_with_no_valid_arguments_counts_against_the_99_percent(lab, total, status):
    impossible = {"name": "n", "in": "query", "required": True, "schema": {"type": "integer", "not": {}}}
    paths = {f"/{number}": {"get": {"parameters": [] if number else [impossible]}} for number in range(total)}

    result = try_openapi(lab, lab.write("many.json", json.dumps({"openapi": "3.1.0", "paths": paths})))

    assert result.returncode == status, result.stdout + result.stderr
    assert "no valid arguments could be made: GET /0" in result.stdout
    assert f"{total - 1}/{total} right" in result.stdout
