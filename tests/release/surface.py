"""The released surface as facts about subjects, so that a break can be told from an addition.

A fact is a promise, such as `takes string`, which may be added and never removed; or a burden, such as `needs text` or
`may be null`, which may be removed and never added to a subject that has been released.
"""

import json
from pathlib import Path

RECORDED = Path(__file__).with_name("recorded")
BURDENS = ("needs ", "may be ")
# Whether a bound of the second number admits all that one of the first did.
LOOSER = {"needs minimum": float.__ge__, "needs maximum": float.__le__}

Surface = dict[str, set[str]]


def breaks(released: Surface, today: Surface) -> list[str]:
    found = []
    for subject, facts in released.items():
        if subject not in today:
            found.append(f"{subject}: is gone")
            continue
        lost, gained = sorted(facts - today[subject]), sorted(today[subject] - facts)
        found += [f"{subject}: no longer {fact}" for fact in lost if not fact.startswith(BURDENS)]
        found += [f"{subject}: now {fact}" for fact in gained if fact.startswith(BURDENS) and not _eases(fact, lost)]
    return found


def _eases(burden: str, lost: list[str]) -> bool:
    kind, _, bound = burden.rpartition(" ")
    before = [float(fact.removeprefix(kind)) for fact in lost if kind in LOOSER and fact.startswith(f"{kind} ")]
    return any(LOOSER[kind](old, float(bound)) for old in before)


def load(file: Path) -> Surface:
    return {subject: set(facts) for subject, facts in json.loads(file.read_text()).items()}


def record(file: Path, today: Surface) -> list[str]:
    """Writes a line for each subject, unless there are breaks to return."""
    if found := breaks(load(file) if file.exists() else {}, today):
        return found
    lines = [f"{json.dumps(subject)}: {json.dumps(sorted(facts))}" for subject, facts in sorted(today.items())]
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return []
