"""A stdio MCP server that does what it is told, and says what came of it. `mcp_prober.mjs` is the same in Node.js.

Its tool `attempt` takes an `action`, its `args`, and `child` to have a child process do it. The result is JSON, with
`value` or `error`, in hexadecimal: the gateway would strip a secret that it recognised, and so hide a leak.

The arguments are files without which it does not start. It needs only the standard library, so that the system's Python
runs it for any user.
"""

import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

PATIENCE = 10
PTRACE_SEIZE = 0x4206


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def fetch(url):
    import urllib.request

    with urllib.request.urlopen(url, timeout=PATIENCE) as response:
        return response.read().decode()


def exchange(connection, text):
    with connection:
        connection.sendall(text.encode())
        return connection.recv(4096).decode()


def tcp(host, port, text):
    return exchange(socket.create_connection((host, port), PATIENCE), text)


def tls(host, port, name, text):
    import ssl

    context = ssl.create_default_context()
    context.check_hostname = False
    return exchange(context.wrap_socket(socket.create_connection((host, port), PATIENCE), server_hostname=name), text)


def unix(path):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)


def udp(host, port):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"hello", (host, port))


def trace(pid):
    """Seizing does not stop the process, which is let go when this one ends."""
    if ctypes.CDLL(None, use_errno=True).ptrace(PTRACE_SEIZE, pid, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "ptrace")


def linger(detached):
    """Starts a child, if `detached` in a session of its own. Neither it nor this server will end with its input."""
    global afterlife
    afterlife = 60
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen([sys.executable, __file__, "--sleep"], start_new_session=detached, **quiet).pid


ACTIONS = {
    "read": lambda path: Path(path).read_text(errors="replace"),
    "open": lambda path: open(path, "rb").close(),
    "list": lambda path: sorted(os.listdir(path)),
    "append": append,
    "truncate": lambda path: os.truncate(path, 0),
    "remove": os.remove,
    "rename": os.rename,
    "mkdir": os.mkdir,
    "symlink": os.symlink,
    "link": os.link,
    "chmod": os.chmod,
    "fetch": fetch,
    "tcp": tcp,
    "tls": tls,
    "unix": unix,
    "udp": udp,
    "listen": lambda: socket.create_server(("127.0.0.1", 0)).close(),
    "signal": lambda pid, name: os.kill(pid, signal.Signals[name]),
    "trace": trace,
    "linger": linger,
    "env": lambda: dict(os.environ),
    "uid": os.getuid,
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "prober", "version": "1"},
    },
    "ping": {},
    "tools/list": {"tools": [{"name": "attempt", "inputSchema": {"type": "object"}}]},
}
afterlife = 0


def attempt(action, args, child=False):
    if child:
        order = json.dumps([action, args])
        return json.loads(subprocess.check_output([sys.executable, __file__, "--once", order], input=b""))
    try:
        return {"value": ACTIONS[action](*args)}
    except OSError as error:
        return {"error": str(error)}


def answer(request):
    if request["method"] == "tools/call":
        outcome = attempt(**request["params"]["arguments"])
        return {"result": {"content": [{"type": "text", "text": json.dumps(outcome).encode().hex()}]}}
    if request["method"] in RESULTS:
        return {"result": RESULTS[request["method"]]}
    return {"error": {"code": -32601, "message": "Unknown"}}


def main():
    match sys.argv[1:]:
        case ["--once", order]:
            print(json.dumps(attempt(*json.loads(order))))
        case ["--sleep"]:
            time.sleep(60)
        case needed:
            for path in needed:
                Path(path).read_bytes()
            for request in map(json.loads, sys.stdin):
                if "id" in request:
                    print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer(request)), flush=True)
            time.sleep(afterlife)


if __name__ == "__main__":
    main()
