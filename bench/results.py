"""What a scenario finds, and its JSON form."""

import json
import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self


@dataclass(frozen=True)
class Round:
    calls: int
    seconds: float
    p50_ms: float
    p99_ms: float
    cpu_seconds: float | None
    resident_bytes: int | None

    @property
    def rate(self) -> float:
        return self.calls / self.seconds

    @property
    def cpu_micros(self) -> float:
        """For each call, of a contender that the benchmark started."""
        assert self.cpu_seconds is not None
        return self.cpu_seconds / self.calls * 1e6


@dataclass(frozen=True)
class Series:
    name: str
    rounds: list[Round]

    def median(self, figure: Callable[[Round], float]) -> float:
        return statistics.median(map(figure, self.rounds))


@dataclass(frozen=True)
class Verdict:
    """A figure against its target, if it has one. `values` has the figure of each round, or of each run."""

    work: str
    beside: str
    values: list[float]
    bound: Literal["at least", "at most", "over", "under"] = "at least"
    target: float | None = None
    unit: str = "times"

    @property
    def value(self) -> float:
        return statistics.median(self.values)

    @property
    def is_met(self) -> bool | None:
        if self.target is None:
            return None
        if self.value == self.target:
            return self.bound in ("at least", "at most")
        return (self.value > self.target) == (self.bound in ("at least", "over"))


def paired(ours: Series, theirs: Series, figure: Callable[[Round, Round], float]) -> list[float]:
    return [figure(*pair) for pair in zip(ours.rounds, theirs.rounds, strict=True)]


def throughput(ours: Series, theirs: Series) -> list[float]:
    return paired(ours, theirs, lambda our, their: our.rate / their.rate)


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


@dataclass
class Result:
    verdicts: list[Verdict] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    conditions: dict[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1))

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = json.loads(path.read_text())
        return cls(
            [Verdict(**verdict) for verdict in saved["verdicts"]],
            [Series(series["name"], [Round(**one) for one in series["rounds"]]) for series in saved["series"]],
            [Table(**table) for table in saved["tables"]],
            saved["conditions"],
        )
