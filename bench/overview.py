"""The short tables of docs/performance.md: medians picked from the results that docs/benchmarks.md gives in full."""

from collections.abc import Iterable

from .report import markdown, mebibytes, number, summary, verdict_table
from .results import Result, Series, Table, Verdict

# What a row is called here, its scenario and series, and the `work` of the verdicts that compare it with peers.
CALLS = [
    ("A Rust skill over REST", "rest", "Sandgate", "Rust skill over REST"),
    ("The same over stateless MCP", "mcp", "Sandgate, 2026-07-28", "Rust skill over MCP"),
    ("The same in MCP sessions", "mcp", "Sandgate, 2025-11-25", "Rust skill over MCP, in sessions"),
    ("The same over MCP on stdio", "stdio", "Sandgate", None),
    ("The same as an A2A task, stored in SQLite", "a2a", "Sandgate", "Direct A2A call, stored in SQLite"),
    (
        "Stateless MCP, proxied through one policy",
        "proxy",
        "Sandgate, one policy, 2026-07-28",
        "MCP to MCP, through one Wasm policy",
    ),
    (
        "The same in MCP sessions",
        "proxy",
        "Sandgate, one policy, 2025-11-25",
        "MCP to MCP, through one Wasm policy, in sessions",
    ),
]
LOAD_HEADER = ["Calls a second", "Median latency, ms", "CPU for a call, µs", "Resident memory"]


def _under_load(series: Series) -> list[str]:
    return [
        number(series.median(lambda one: one.rate)),
        number(series.median(lambda one: one.p50_ms)),
        number(series.median(lambda one: one.cpu_micros)),
        mebibytes(series.median(lambda one: one.resident_bytes or 0)),
    ]


def _load_table(subject: str, measured: Iterable[Series]) -> str:
    return markdown(Table([subject, *LOAD_HEADER], [[series.name, *_under_load(series)] for series in measured]))


def _figure(verdict: Verdict) -> str:
    return f"{number(verdict.value)} {verdict.unit}".strip()


def _figures(verdicts: Iterable[Verdict]) -> str:
    rows = [
        [one.work, f"{_figure(one)}, compared with {one.beside}" if one.beside else _figure(one)] for one in verdicts
    ]
    return markdown(Table(["Measurement", "Result"], rows))


def _calls(results: dict[str, Result]) -> str:
    rows = []
    for label, scenario, name, work in CALLS:
        [series] = [series for series in results[scenario].series if series.name == name]
        peers = [f"{_figure(one)} {one.beside}" for one in results[scenario].verdicts if one.work == work]
        rows.append([label, *_under_load(series), "; ".join(peers)])
    return markdown(Table(["Call", *LOAD_HEADER, "Rate compared with peers"], rows))


def _memory(results: dict[str, Result]) -> str:
    idle, streams, message = (results[name] for name in ("idle", "streams", "message"))
    rows = [[f"Idle with the bundled plugins, {when}", resident] for when, resident, _ in idle.tables[0].rows]
    rows += [[f"Under load, with {each.name}", _under_load(each)[-1]] for each in results["catalog"].series[:2]]
    rows += [[verdict.work, _figure(verdict)] for verdict in streams.verdicts]
    rows += [[f"Added at the peak by a message of {work}", added] for work, _, _, added in message.tables[0].rows]
    return markdown(Table(["Situation", "Resident memory"], rows))


def _missed(results: Iterable[Result]) -> str:
    missed = [verdict for result in results for verdict in result.verdicts if verdict.is_met is False]
    table = verdict_table(missed)
    return markdown(Table(table.header[:-1], [row[:-1] for row in table.rows])) if missed else "Every target is met."


def joint(results: dict[str, Result]) -> dict[str, str]:
    """By marker, the sections made from the scenarios that are published together."""
    machine = results["rest"].conditions
    return {
        "machine": f"The machine has {machine['Processor']} and {machine['Memory']} of memory.",
        "calls": _calls(results),
        "policies": _load_table("Proxying an MCP call", results["policy"].series),
        "languages": _load_table("Called over REST", results["languages"].series),
        "memory": _memory(results),
        "missed": _missed(results.values()),
    }


def apart(scenario: str, result: Result) -> str:
    """The section of a scenario that can be published alone."""
    match scenario:
        case "injection":
            return markdown(result.tables[0])
        case "postgres":
            return f"{_load_table('Task and store', result.series)}\n\n{summary([result])}"
        case "bounds":
            return _missed([result])
        case "scripts":
            return _figures(result.verdicts)
        case _:
            return summary([result])
