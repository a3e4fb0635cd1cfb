"""The plugin's own storage, granted with `allow.kv`: the only thing that outlives a call. Values are JSON."""

from collections.abc import Callable, Iterator

from wit_world.imports import kv as wit

from ._json import dump, load
from ._values import Json
from ._wire import host

__all__ = ["get", "get_bytes", "keys", "remove", "set", "set_bytes", "update"]

_PAGE = 256


def get(key: str, default: Json = None) -> Json:
    """The key's value, or `default`."""
    stored = get_bytes(key)
    return default if stored is None else load(stored)


def set(key: str, value: object) -> None:
    """Stores a value as JSON."""
    set_bytes(key, dump(value).encode())


def update(key: str, change: Callable[[Json], object], default: Json = None) -> Json:
    """Stores and returns `change(value)`. If another call writes the key meanwhile, `change` runs again."""
    while True:
        stored = get_bytes(key)
        changed = change(load(dump(default) if stored is None else stored))
        if host(wit.swap, key, stored, dump(changed).encode()):
            return changed


def remove(key: str) -> None:
    """Does nothing if there is no such key."""
    host(wit.remove, key)


def keys(prefix: str = "") -> Iterator[str]:
    """The keys that start with `prefix`, in order."""
    after = None
    while page := host(wit.keys, prefix, after, _PAGE):
        yield from page
        after = page[-1]


def get_bytes(key: str) -> bytes | None:
    """The key's value as it is stored."""
    return host(wit.get, key)


def set_bytes(key: str, value: bytes) -> None:
    """Stores bytes as they are."""
    host(wit.set, key, bytes(value))
