"""Fits the standard library to a sandbox that has neither its source files nor sockets."""

import importlib
import linecache
from typing import Any, NoReturn

from sandgate_boot import importer

from .._values import Failure

# The interpreter imports these on first use, which would be in each call.
_IMPORTED_LATE = ("_strptime", "ast", "encodings.ascii", "encodings.latin_1", "unicodedata")


def prepare() -> None:
    importer.after_import["socket"] = _fit_socket
    for name in _IMPORTED_LATE:
        importlib.import_module(name)


def forget_sources() -> None:
    """A traceback would look for its lines, and the host would report that as a file that the plugin was refused."""
    linecache.getlines = _no_lines
    linecache.clearcache()


def _no_lines(filename: str, module_globals: object = None) -> list[str]:
    return []


def _fit_socket(socket: Any) -> None:
    socket.getaddrinfo = _no_sockets


def _no_sockets(*_args: object, **_options: object) -> NoReturn:
    raise Failure("a plugin has no sockets, which `urllib` and `requests` need; use `sandgate.http`", "denied")
