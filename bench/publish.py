"""Writes saved results between the markers of docs/performance.md and docs/benchmarks.md, and draws the plot."""

import json
import re
import subprocess
import sys
from pathlib import Path

from . import install, overview, report, scenarios
from .results import Result, Table, Verdict

PLOT = Path(__file__).with_name("plot.py")
FULL_PAGE = "benchmarks.md"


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


def _section(name: str, result: Result) -> str:
    tables = [report.summary([result]), *report.tables(result)]
    if result.series:
        tables.append(report.markdown(_conditions({name: result})))
    return "\n\n".join(tables)


def _filled(page: Path, sections: dict[str, str]) -> str:
    text = page.read_text()
    for name, section in sections.items():
        found = re.search(rf"<!-- {name} -->\n(.*?)<!-- /{name} -->", text, re.DOTALL)
        if not found:
            sys.exit(f"bench: {page} lacks the markers of `{name}`")
        text = f"{text[: found.start(1)]}\n{section}\n\n{text[found.end(1) :]}"
    return text


def _load(saved: Path, names: list[str]) -> dict[str, Result]:
    files = {name: saved / f"{name}.json" for name in names}
    if missing := [name for name, file in files.items() if not file.exists()]:
        sys.exit(f"bench: {saved} lacks results; run: bench/run {' '.join(missing)}")
    return {name: Result.load(file) for name, file in files.items()}


def publish(saved: Path, page: Path, chosen: list[str]) -> None:
    """Writes the sections that have the `chosen` scenarios: in short to `page`, and in full to the page beside it."""
    if elsewhere := [name for name in chosen if name not in scenarios.DEFAULT]:
        sys.exit(f"bench: {page} has no section for {elsewhere[0]}")
    joint_names = list(scenarios.JOINT) if scenarios.JOINT.keys() & chosen else []
    apart_names = [name for name in scenarios.APART if name in chosen]
    results = _load(saved, joint_names + apart_names)
    joint, picture = {name: results[name] for name in joint_names}, page.with_suffix(".svg")

    short = {name: overview.apart(name, results[name]) for name in apart_names}
    full = {name: _section(name, results[name]) for name in apart_names}
    if joint:
        short |= overview.joint(joint)
        full |= {
            "targets": f"{report.summary(joint.values())}\n\n![Each figure against its target]({picture.name})",
            "details": "\n\n".join(report.details(name, result) for name, result in joint.items()),
            "hardware": report.markdown(_conditions(joint)),
        }
    # Nothing is written until both pages are known to have their markers.
    full_page = page.with_name(FULL_PAGE)
    texts = {page: _filled(page, short), full_page: _filled(full_page, full)}
    if joint:
        _draw([verdict for result in joint.values() for verdict in result.verdicts], picture)
    for file, text in texts.items():
        file.write_text(text)
