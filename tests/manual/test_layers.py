"""The imports within `host/agent` run the way that the architecture says."""

import re

import pytest

from harness import ROOT

LAYERS = ["tasks", "chat", "pipeline", "journal"]


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_a_layer_imports_none_above_it(layer):
    above = re.compile(rf"\b({'|'.join(LAYERS[: LAYERS.index(layer)])})::")
    files = list((ROOT / "host" / "agent" / "src" / layer).rglob("*.rs"))
    assert files
    assert [file.name for file in files if above.search(file.read_text())] == []
