"""Publishes the benchmark's results into copies of its two pages."""

import re
from importlib import import_module

from harness import ROOT

PAGES = ("performance.md", "benchmarks.md")
SECTION = re.compile(r"<!-- (\w+) -->\n(.*?)<!-- /\1 -->", re.DOTALL)


def published(lab, monkeypatch, results, *scenarios) -> list[dict[str, str]]:
    """The sections that were written on each page, by marker. The copies start with none, and keep their prose."""
    monkeypatch.syspath_prepend(ROOT)

    def emptied(page):
        return SECTION.sub(r"<!-- \1 -->\n<!-- /\1 -->", page.read_text())

    copies = [lab.write(name, emptied(ROOT / "docs" / name).encode()) for name in PAGES]
    import_module("bench.publish").publish(results, copies[0], list(scenarios))

    assert [emptied(copy) for copy in copies] == [emptied(ROOT / "docs" / name) for name in PAGES]
    written = [{name: text for name, text in SECTION.findall(copy.read_text()) if text} for copy in copies]
    assert all(sections.keys() == set(scenarios) for sections in written)
    return written
