"""Several runs of a scenario as one result."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from .results import Result, Series, Verdict


def _verdict(runs: Sequence[Verdict]) -> Verdict:
    values = [verdict.value for verdict in runs]
    # Its words may hold a figure of its own run.
    middle = runs[values.index(statistics.median_low(values))]
    return replace(middle, values=values)


def _series(runs: Sequence[Series]) -> Series:
    return Series(runs[0].name, [one for series in runs for one in series.rounds])


def pooled(runs: Sequence[Result]) -> Result:
    """A verdict has the median of each run, and a series the rounds of all. Plain tables are the last run's."""
    last = runs[-1]
    if len(runs) == 1:
        return last
    rounds = f"{last.conditions['Rounds']}, in each of {len(runs)} runs (a target's figure is the median of the runs)"
    return Result(
        [_verdict(same) for same in zip(*(run.verdicts for run in runs), strict=True)],
        [_series(same) for same in zip(*(run.series for run in runs), strict=True)],
        last.tables,
        last.conditions | {"Rounds": rounds},
    )
