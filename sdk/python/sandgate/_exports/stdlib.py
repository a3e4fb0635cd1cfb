"""Fits the standard library to a sandbox that has neither its source files nor sockets."""

import linecache
import os
import random
import sys
from typing import Any, NoReturn

from .._values import Failure


def adapt() -> None:
    """Runs in each call and not on import, because the build still has both."""
    # A traceback would look for its lines, and the host would report that as a file that the plugin was refused.
    linecache.getlines = _no_lines
    # Nothing can be imported after the build, so a plugin that lacks the module will never use it.
    if socket := sys.modules.get("socket"):
        vars(socket)["getaddrinfo"] = _no_sockets


def _no_lines(filename: str, module_globals: object = None) -> list[str]:
    return []


def _no_sockets(*_args: object, **_options: object) -> NoReturn:
    raise Failure("a plugin has no sockets, which `urllib` and `requests` need; use `sandgate.http`", "denied")


def _seed(a: Any = None, version: int = 2) -> None:
    _own_seed(int.from_bytes(os.urandom(32)) if a is None else a, version)


# componentize-py seeds `random` in each instance. Left to itself, that asks the host for 2,496 bytes, which costs as
# much as the rest of a small call.
_own_seed, random.seed = random.seed, _seed
