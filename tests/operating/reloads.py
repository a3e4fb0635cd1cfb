"""Changing the config of a running gateway."""

import re
import signal

from harness import Gateway, eventually


def outcomes(gateway: Gateway) -> list[str]:
    return re.findall(r"(?:Reloaded|Reload failed).*", gateway.log)


def rewrite(gateway: Gateway, config: str) -> str:
    """Puts a whole new config in place, and gives what the log says of the reload."""
    before = len(outcomes(gateway))
    (draft := gateway.directory / "sandgate.toml.new").write_text(config)
    draft.replace(gateway.directory / "sandgate.toml")
    return eventually(lambda: outcomes(gateway)[before:])[0]


def hang_up(gateway: Gateway) -> None:
    gateway.process.popen.send_signal(signal.SIGHUP)
