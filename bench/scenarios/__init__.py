"""Every scenario. Each takes a lab and the options, and its docstring is its line in `--help`."""

from collections.abc import Callable

from harness import Lab

from ..options import Options
from ..results import Result
from . import (
    bounds,
    confining,
    counting,
    crowding,
    databases,
    growing,
    injection,
    parked,
    plugin_costs,
    programs,
    proxying,
    scripting,
    serving,
    skills,
    starting,
    streams,
)

Scenario = Callable[[Lab, Options], Result]

# These share the table of targets and its plot.
JOINT: dict[str, Scenario] = {
    "rest": serving.rest,
    "mcp": serving.mcp,
    "a2a": serving.a2a,
    "proxy": proxying.proxy,
    "policy": proxying.policy,
    "stdio": skills.over_stdio,
    "languages": skills.languages,
    "floor": skills.floor,
    "start": starting.start,
    "catalog": crowding.catalog,
    "store": crowding.store,
    "spin": crowding.spin,
    "idle": starting.idle,
    "streams": streams.streams,
    "million": growing.million,
    "message": growing.message,
    "turns": growing.turns,
}
# Each of these has a section of its own, and can be published alone.
APART: dict[str, Scenario] = {
    "programs": programs.programs,
    "scripts": scripting.scripts,
    "injection": injection.injection,
    "bounds": bounds.bounds,
    "postgres": databases.postgres,
}
DEFAULT = JOINT | APART
# `--publish` leaves these out; each prints its own table.
ALL = DEFAULT | {
    "parked": parked.parked,
    "plugin-costs": plugin_costs.plugin_costs,
    "confinement": confining.confinement,
    "counts": counting.counts,
}
