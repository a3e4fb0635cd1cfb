"""For unit tests, which run on ordinary Python and call a plugin's functions directly.

    def test_greeting(monkeypatch):
        testing.config["greeting"] = "Hello"
        monkeypatch.setattr("sandgate.task.ask", lambda question: "Ada")
        assert plugin.greet() == "Hello, Ada"
        assert kv.get("greeted") == 1

`kv` is in memory, and `runtime.config()` gives a copy of `config`. The clock and random bytes are real, and
`runtime.log` and `task.progress` go to the logger `sandgate`. Every other call to the host raises
`NotImplementedError` until the test replaces it.
"""

import sys

if sys.platform == "wasi":
    raise ImportError("`sandgate.testing` is for unit tests; a plugin must not import it.")

from . import _stubs
from ._values import Json

__all__ = ["config", "reset"]

config: dict[str, Json] = _stubs.config


def reset() -> None:
    """Empties `kv` and `config`."""
    _stubs.stored.clear()
    _stubs.config.clear()
