"""Runs the `sandgate` binary and its peers for the end-to-end tests.

    def test_calc(lab):
        gateway = lab.serve('plugins.calc.source = "builtin:calc"')
        assert gateway.call("calc__evaluate", expression="6 * 7").text == "42"

A config takes values through the gateway's own `${NAME}` expansion: pass them to `serve` or `cli` as keywords.
`environment.py` lists those that are always set.
"""

from .a2a import A2A, RpcError, Task
from .environment import CACHE, NODE_BIN, PEERS, ROOT, python, sandgate
from .gateway import Gateway
from .lab import Lab
from .model import Model, ModelRequest, Raw, Turn, refuse, say, use
from .process import Process, eventually, free_port
from .rest import Reply
from .sdk import SDKS
from .web import Request, Response, WebServer

__all__ = [
    "A2A",
    "CACHE",
    "NODE_BIN",
    "PEERS",
    "ROOT",
    "SDKS",
    "Gateway",
    "Lab",
    "Model",
    "ModelRequest",
    "Process",
    "Raw",
    "Reply",
    "Request",
    "Response",
    "RpcError",
    "Task",
    "Turn",
    "WebServer",
    "eventually",
    "free_port",
    "python",
    "refuse",
    "sandgate",
    "say",
    "use",
]
