"""Collects the rows of a scenario, each a pair of contenders, and measures all of them in one interleaved run."""

from collections.abc import Callable

from .compare import Contender, compare
from .options import Options
from .results import Result, Series, Verdict, throughput

Judge = Callable[[Series, Series], Verdict]


class Pairing:
    def __init__(self, *contenders: Contender):
        self._contenders = {contender.name: contender for contender in contenders}
        self._rows: list[tuple[str, str, Judge]] = []

    def add(self, ours: Contender, theirs: Contender, work: str, beside: str, at_least: float | None = None) -> None:
        """A row for the ratio of their throughputs."""
        self.judge(ours, theirs, lambda our, their: Verdict(work, beside, throughput(our, their), target=at_least))

    def judge(self, ours: Contender, theirs: Contender, judge: Judge) -> None:
        self._contenders |= {ours.name: ours, theirs.name: theirs}
        self._rows.append((ours.name, theirs.name, judge))

    def run(self, options: Options) -> Result:
        measured = {series.name: series for series in compare(list(self._contenders.values()), options)}
        verdicts = [judge(measured[ours], measured[theirs]) for ours, theirs, judge in self._rows]
        return Result(verdicts, list(measured.values()))
