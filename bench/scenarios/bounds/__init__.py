"""Inputs within the gateway's limits whose cost must stay near their size. Each has a gateway of its own."""

from harness import Lab

from ... import gateways
from ...install import say
from ...options import Options
from ...results import Result, Table
from .card import card
from .crowd import crowd
from .following import following
from .journals import journals
from .messages import large_messages, numbers
from .subscribers import subscribers

PARTS = (numbers, large_messages, subscribers, following, card, journals, crowd)


def bounds(lab: Lab, options: Options) -> Result:
    """memory and work for large inputs, and one caller's latency while another's skills wait"""
    notes = Table(["In this run", ""], [])
    result = Result(tables=[notes], conditions={"Rounds": "1 for each row"})
    for part in PARTS:
        say(f"bounds: {part.__name__}")
        with gateways.corner(lab) as own:
            found = part(own, options)
        result.verdicts += found.verdicts
        result.series += found.series
        notes.rows.extend([name, note] for name, note in found.notes.items())
    return result
