"""The media-buying example's seller, for a whole file of tests."""

import pytest

from migration.iab import start_seller


@pytest.fixture(scope="module")
def seller(module_lab):
    return start_seller(module_lab)
