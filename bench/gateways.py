"""Sandgate as it is measured: its defaults, with only warnings logged."""

import tempfile
from pathlib import Path

from harness import Gateway, Lab

from . import guests

TOOL = "words__count_words"


def corner(lab: Lab) -> Lab:
    """A lab with a folder of its own, and so with its own config and store, that closes with `lab`."""
    return lab.enter_context(Lab(Path(tempfile.mkdtemp(dir=lab.directory))))


def configure(lab: Lab, config: str) -> None:
    lab.write("sandgate.toml", f'log.level = "warn"\n{config}')


def serve(lab: Lab, config: str) -> Gateway:
    own = corner(lab)
    configure(own, config)
    # A start that compiles a component keeps some of the compiler's memory, and later starts do not.
    own.serve().stop()
    gateway = own.serve()
    gateway.process.url = gateway.url
    return gateway


def plugin(name: str, component: Path) -> str:
    return f'plugins.{name}.source = "{component}"\n'


def words(language: str = "rust") -> str:
    """The config that gives `TOOL`."""
    return plugin("words", guests.words(language))


def pid(gateway: Gateway) -> int:
    return gateway.process.popen.pid


def probe_that_holds_echo() -> str:
    """The config that gives the probe's tools, of which `probe__echo` waits for an approver."""
    policy = '{ source = "builtin:rules", tools = ["probe__echo"], config.default = "confirm" }'
    return f'{plugin("probe", guests.probe())}plugins.probe.limits.time = "1h"\npolicies = [{policy}]\n'
