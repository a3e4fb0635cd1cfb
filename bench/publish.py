"""Writes saved results into the page: the plot beside it, and each table between its markers."""

import json
import re
import subprocess
import sys
from pathlib import Path

from . import install, report, scenarios
from .results import Result, Table, Verdict

PLOT = Path(__file__).with_name("plot.py")


def _margin(verdict: Verdict, value: float) -> float:
    """How many times better than its target a figure is."""
    assert verdict.target is not None
    if verdict.bound in ("at least", "over"):
        return value / verdict.target
    return verdict.target / value if value > 0 else float("inf")


def _draw(verdicts: list[Verdict], picture: Path) -> None:
    rows = [
        {
            "label": f"{verdict.work}, beside {verdict.beside}" if verdict.beside else verdict.work,
            "note": f"{report.number(verdict.value)}; target: {report.target_of(verdict)}",
            "margin": _margin(verdict, verdict.value),
            "rounds": [_margin(verdict, value) for value in verdict.values],
            "is_met": verdict.is_met,
        }
        for verdict in verdicts
        if verdict.target is not None
    ]
    python = install.venv("plot") / "bin" / "python"
    subprocess.run([python, "-I", PLOT, picture], input=json.dumps(rows), text=True, check=True)


def _conditions(results: dict[str, Result]) -> Table:
    """A value that only some scenarios had names them."""
    users: dict[str, dict[str, list[str]]] = {}
    for scenario, result in results.items():
        for name, value in result.conditions.items():
            users.setdefault(name, {}).setdefault(value, []).append(f"`{scenario}`")

    def cell(values: dict[str, list[str]]) -> str:
        return "; ".join(value if len(values) == 1 else f"{value} ({', '.join(by)})" for value, by in values.items())

    return Table(["Measured with", ""], [[name, cell(values)] for name, values in users.items()])


def publish(saved: Path, page: Path) -> None:
    files = {name: saved / f"{name}.json" for name in scenarios.DEFAULT}
    if missing := [name for name, file in files.items() if not file.exists()]:
        sys.exit(f"bench: {saved} lacks results; run: bench/run {' '.join(missing)}")
    results = {name: Result.load(file) for name, file in files.items()}
    picture = page.with_suffix(".svg")
    sections = {
        "targets": f"{report.summary(results.values())}\n\n![Each figure against its target]({picture.name})",
        "details": "\n\n".join(report.details(name, result) for name, result in results.items()),
        "hardware": report.markdown(_conditions(results)),
    }
    text = page.read_text()
    for name, section in sections.items():
        found = re.search(rf"<!-- {name} -->\n(.*?)<!-- /{name} -->", text, re.DOTALL)
        if not found:
            sys.exit(f"bench: {page} lacks the markers of `{name}`")
        text = f"{text[: found.start(1)]}\n{section}\n\n{text[found.end(1) :]}"
    _draw([verdict for result in results.values() for verdict in result.verdicts], picture)
    page.write_text(text)
