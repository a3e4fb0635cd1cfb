"""The short tables of `performance.md` are made from the same results as the full ones."""

from importlib import import_module

import pytest

from harness import ROOT


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return import_module("bench.overview"), import_module("bench.results")


def test_only_missed_targets_are_listed(bench):
    overview, results = bench
    met = results.Verdict("Small", "", [1.0], "under", 2, "MiB")
    missed = results.Verdict("Large", "", [3.0, 9.0, 4.0], "under", 2, "MiB")
    untargeted = results.Verdict("Other", "", [5.0])

    rows = overview.apart("bounds", results.Result([met, missed, untargeted])).splitlines()[2:]

    assert rows == ["| Large |  | 4.00 MiB (3.00 to 9.00) | under 2 MiB |"]
    assert overview.apart("bounds", results.Result([met])) == "Every target is met."


def test_a_row_has_the_median_of_its_rounds(bench):
    overview, results = bench
    rounds = [results.Round(calls, 2, p50, 50, 1, 2**20) for calls, p50 in [(100, 9.0), (4000, 1.0), (1000, 2.0)]]

    section = overview.apart("postgres", results.Result(series=[results.Series("Task", rounds)]))

    assert "| Task | 500 | 2.00 | 1,000 | 1.0 MiB |" in section
