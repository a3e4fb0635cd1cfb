"""Stands in for the generated bindings outside a component, so that an author's unit tests can import the SDK."""

import json
import logging
import os
import sys
import time
from dataclasses import dataclass
from enum import Enum
from types import ModuleType
from typing import Any, Generic, NoReturn, TypeVar

T = TypeVar("T")
E = TypeVar("E")

config: dict[str, Any] = {}
stored: dict[str, bytes] = {}


class _Value:
    """A record or a case that is on its way to a host that is not there."""

    def __init__(self, *fields: object) -> None:
        pass


@dataclass
class _Content:
    parts: list[object]
    metadata: str | None


class _Err(Exception):
    pass


class _Result(Generic[T, E]):
    pass


class _Interface(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name[0].isupper():
            return _Value
        module, function = self.__name__.rpartition(".")[2], name.removeprefix("current_")

        def missing(*_args: object) -> NoReturn:
            raise NotImplementedError(
                f"`{module}.{function}` calls the gateway, and a unit test has none. "
                f'Replace it: `monkeypatch.setattr("sandgate.{module}.{function}", ...)`.'
            )

        return missing


def _swap(key: str, expected: bytes | None, value: bytes) -> bool:
    if is_unchanged := stored.get(key) == expected:
        stored[key] = value
    return is_unchanged


def _keys(prefix: str, after: str | None, limit: int) -> list[str]:
    return sorted(key for key in stored if key.startswith(prefix) and (after is None or key > after))[:limit]


def _install() -> None:
    log = logging.getLogger("sandgate")
    levels = {"DEBUG": logging.DEBUG, "INFO": logging.INFO, "WARN": logging.WARNING, "ERROR": logging.ERROR}
    absent = ("a2a", "conversation", "http", "llm", "mcp", "tools")
    interfaces: dict[str, dict[str, object]] = {name: {} for name in absent}
    interfaces["types"] = {"Content": _Content, "FailureKind": Enum("FailureKind", ["FAILED"])}
    interfaces["task"] = {"progress": log.info}
    interfaces["kv"] = {
        "get": stored.get,
        "set": stored.__setitem__,
        "swap": _swap,
        "remove": lambda key: stored.pop(key, None),
        "keys": _keys,
    }
    interfaces["runtime"] = {
        "Level": levels,
        "config": lambda: json.dumps(config),
        "log": log.log,
        "unix_millis": lambda: time.time_ns() // 1_000_000,
        "random_bytes": os.urandom,
    }
    _add(ModuleType("componentize_py_types"), {"Ok": _Value, "Err": _Err, "Result": _Result})
    imports = {name: _add(_Interface(f"wit_world.imports.{name}"), members) for name, members in interfaces.items()}
    _add(ModuleType("wit_world"), {"imports": _add(ModuleType("wit_world.imports"), dict(imports))})


def _add(module: ModuleType, members: dict[str, object]) -> ModuleType:
    vars(module).update(members)
    sys.modules[module.__name__] = module
    return module


_install()
