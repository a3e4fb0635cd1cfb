"""The plugin's config, the gateway's log, a clock and random bytes. Needs no grant."""

from datetime import UTC, datetime
from typing import Literal

from wit_world.imports import runtime as wit

from ._json import load_object
from ._values import Json

__all__ = ["config", "log", "now", "random_bytes"]


def config() -> dict[str, Json]:
    """The plugin's `config` table. Read it in a function: the module's top level runs when the plugin is built."""
    return load_object(wit.config())


def log(text: str, level: Literal["debug", "info", "warn", "error"] = "info") -> None:
    """Writes to the gateway's log, under the plugin's name."""
    wit.log(wit.Level[level.upper()], text.encode(errors="replace").decode())


def now() -> datetime:
    """The time, in UTC."""
    return datetime.fromtimestamp(wit.unix_millis() / 1000, UTC)


def random_bytes(count: int) -> bytes:
    """Random bytes from the host."""
    return wit.random_bytes(count)
