"""Dials a gateway by WebSocket and relays to `mcp_desk.py`, a message in each frame.

Usage: mcp_dial_in.py URL HEADERS_AS_JSON ARGUMENT [CERTIFICATE]
"""

import json
import ssl
import subprocess
import sys
import threading
from pathlib import Path

from websockets.sync.client import connect


def main(url, headers, argument, certificate=None):
    command = [sys.executable, Path(__file__).with_name("mcp_desk.py"), argument]
    trust = ssl.create_default_context(cafile=certificate) if certificate else None
    with connect(url, additional_headers=json.loads(headers), ssl=trust) as socket:
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

        def relay_replies():
            for line in server.stdout:
                socket.send(line)

        threading.Thread(target=relay_replies, daemon=True).start()
        for frame in socket:
            print(frame.strip(), file=server.stdin, flush=True)


main(*sys.argv[1:])
