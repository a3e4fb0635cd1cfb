"""What one part of the scenario finds."""

from dataclasses import dataclass, field

from ...results import Series, Verdict


@dataclass(frozen=True)
class Finding:
    verdicts: list[Verdict]
    notes: dict[str, str] = field(default_factory=dict)
    """The figures behind the verdicts."""
    series: list[Series] = field(default_factory=list)
