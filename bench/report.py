"""Results as Markdown."""

import math
import statistics
from collections.abc import Iterable, Sequence

from .results import Result, Series, Table, Verdict
from .usage import MIB, anonymous, resident

MEMORY_HEADER = ["The gateway", "Resident", "Of that, anonymous"]


def number(value: float) -> str:
    """To three figures, or to the unit if it has more. A count is given whole."""
    if isinstance(value, int):
        return f"{value:,}"
    places = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{min(places, 3)}f}"


def mebibytes(count: float) -> str:
    return f"{count / MIB:,.1f} MiB"


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, and the range."""
    median = f"{number(statistics.median(values))} {unit}".strip()
    return f"{median} ({number(min(values))} to {number(max(values))})" if len(values) > 1 else median


def markdown(table: Table) -> str:
    header, *rows = (f"| {' | '.join(row)} |" for row in [table.header, *table.rows])
    return "\n".join([header, "|---" * len(table.header) + "|", *rows])


def target_of(verdict: Verdict) -> str:
    return "" if verdict.target is None else f"{verdict.bound} {verdict.target:g} {verdict.unit}".strip()


def verdict_table(verdicts: Iterable[Verdict]) -> Table:
    met = {True: "yes", False: "**no**", None: ""}
    rows = [[one.work, one.beside, spread(one.values, one.unit), target_of(one), met[one.is_met]] for one in verdicts]
    return Table(["Work", "Compared with", "Result", "Target", "Met"], rows)


def series_table(measured: Iterable[Series]) -> Table:
    def row(series: Series) -> list[str]:
        rounds, costs = series.rounds, ["", ""]
        if rounds[0].cpu_seconds is not None:
            memory = series.median(lambda one: one.resident_bytes or 0)
            costs = [spread([one.cpu_micros for one in rounds]), mebibytes(memory)]
        timings = [one.rate for one in rounds], [one.p50_ms for one in rounds], [one.p99_ms for one in rounds]
        return [series.name, *map(spread, timings), *costs]

    header = ["Contender", "Calls a second", "p50, ms", "p99, ms", "CPU for a call, µs", "Resident"]
    return Table(header, [row(series) for series in measured])


def tables(result: Result) -> list[str]:
    return [markdown(table) for table in [series_table(result.series), *result.tables] if table.rows]


def details(name: str, result: Result) -> str:
    return "\n\n".join([f"### `{name}`", *tables(result)])


def summary(results: Iterable[Result]) -> str:
    return markdown(verdict_table(verdict for result in results for verdict in result.verdicts))


def memory_row(when: str, pid: int) -> list[str]:
    return [when, mebibytes(resident(pid)), mebibytes(anonymous(pid))]
