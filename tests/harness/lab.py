"""One folder, and every process and server that a test starts in it."""

import contextlib
import socket
import subprocess
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

from .environment import PEERS, environment, python, sandgate
from .gateway import Gateway
from .model import Model, Step
from .process import PATIENCE, Process, accepts, free_port
from .web import Request, Response, WebServer


class Lab(contextlib.ExitStack):
    """Keywords in capitals are environment variables. Everything is stopped on exit, in reverse order."""

    def __init__(self, directory: Path):
        super().__init__()
        self.directory = directory
        self.state = directory / ".state"
        self.processes: list[Process] = []

    def environment(self, **extra: object) -> dict[str, str]:
        return environment(**({"XDG_STATE_HOME": self.state} | extra))

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
        return path

    def spawn(self, name: str, command: Sequence[object], *, port: int | None = None, **env: object) -> Process:
        """Starts any program. Given a `port`, waits until it listens there."""
        log = self.directory / f"{name}-{len(self.processes)}.log"
        process = Process(command, cwd=self.directory, env=self.environment(**env), log=log)
        self.processes.append(process)
        self.callback(process.stop, grace=2)
        if port:
            process.wait_for(lambda: accepts(port))
            process.url = f"http://127.0.0.1:{port}"
        return process

    def serve(self, config: str | None = None, *args: object, listen="127.0.0.1:0", **env: object) -> Gateway:
        """Writes `config`, if given, as `sandgate.toml`, and starts a gateway that is ready for requests."""
        if config is not None:
            self.write("sandgate.toml", config)
        return self.ready(self.spawn("sandgate", [sandgate(), "serve", "--listen", listen, *args], **env))

    def ready(self, process: Process) -> Gateway:
        """The gateway that a process runs, once it is ready for requests."""
        gateway = Gateway(process, self.directory)
        self.callback(gateway.http.close)
        gateway.wait_until_ready()
        return gateway

    def run(self, command: Sequence[object], *, stdin: str = "", **env: object) -> subprocess.CompletedProcess[str]:
        """Runs any program to its end."""
        return subprocess.run(
            [str(word) for word in command],
            cwd=self.directory,
            env=self.environment(**env),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )

    def cli(self, *args: object, stdin: str = "", **env: object) -> subprocess.CompletedProcess[str]:
        """Runs `sandgate ARGS`."""
        return self.run([sandgate(), *args], stdin=stdin, **env)

    def peer(self, script: str, *args: object, venv="main", port: int | None = None, **env: object) -> Process:
        """Starts the server `tests/peers/SCRIPT PORT ARGS`."""
        port = port or free_port()
        return self.spawn(Path(script).stem, [python(venv), PEERS / script, port, *args], port=port, **env)

    def run_peer(self, script: str, *args: object, venv="main", stdin: str = "", **env: object) -> str:
        """Runs the client `tests/peers/SCRIPT ARGS`, which must succeed, and returns what it printed."""
        result = self.run([python(venv), PEERS / script, *args], stdin=stdin, **env)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def web(self, handler: Callable[[Request], Response], port: int = 0) -> WebServer:
        """Serves a function over HTTP, from this process."""
        return self.enter_context(WebServer(handler, port))

    def dead_url(self) -> str:
        """An address that refuses connections. The port stays reserved, so that nothing else can answer there."""
        reserved = self.enter_context(socket.socket())
        reserved.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{reserved.getsockname()[1]}"

    def model(self, *script: Step, **options: object) -> Model:
        return self.enter_context(Model(*script, **options))
