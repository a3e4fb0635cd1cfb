"""Imports the plugin, while it is being built."""

import importlib
import sys
import traceback
from typing import Any

from sandgate_boot import importer

from . import advice, stdlib, zones


def load(plan: dict[str, Any], report: str) -> object:
    """Returns the plugin's export. What its author should read goes to files whose names start with `report`."""
    zones.provide(plan["zones"])
    stdlib.prepare()
    try:
        export = getattr(importlib.import_module(f"{__package__}.{plan['kind']}"), plan["kind"].title())()
    except BaseException as error:
        _write(f"{report}.error", _described(error))
        # `SystemExit` would end the interpreter.
        raise RuntimeError("the plugin cannot be imported") from None
    # A package that was imported has shown that it can do without its native code.
    untried = {package for name, package in importer.native.items() if name.partition(".")[0] not in sys.modules}
    notes = (f"Note: {advice.native(name)} A call that needs that code will fail.\n" for name in sorted(untried))
    _write(f"{report}.notes", "".join(notes))
    stdlib.forget_sources()
    return export


def _described(error: BaseException) -> str:
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if not _is_machinery(frame.filename)]
    return ("".join(trace.format()) + (advice.on(error) or "")).rstrip()


def _is_machinery(file: str) -> bool:
    return any(part in file for part in ("importlib", "/sandgate_boot.py", "/sandgate/_exports/"))


def _write(path: str, text: str) -> None:
    with open(path, "w", encoding="utf-8", errors="replace") as file:
        file.write(text)
