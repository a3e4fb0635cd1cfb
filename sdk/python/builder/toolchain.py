"""Runs componentize-py and the gateway."""

import hashlib
import json
import marshal
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import snapshot

SDK = Path(__file__).resolve().parents[1]
WIT = SDK.parent / "wit"
BOOT = SDK / "sandgate_boot.py"


class Failed(Exception):
    """A program failed, with this output."""


class Mistake(Exception):
    """The plugin cannot be imported, for this reason."""


@dataclass
class Build:
    componentize_py: str
    kind: str
    # Where modules are, by the names that the recorder sees.
    folders: dict[str, Path]
    # What `sandgate_boot.load` is given.
    plan: dict[str, object]

    def from_scratch(self) -> bytes:
        """Has componentize-py do it all."""
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch)
            self._write_plan(work, [f"/{index + 1}" for index in range(len(self.folders))], None)
            try:
                component = self._componentize(work, *self.folders.values())
            except Failed:
                _raise_mistake(work)
                raise
            _print_notes(work)
            return component

    def from_interpreter(self, gateway: str) -> bytes:
        """Has the gateway add the plugin to the interpreter that componentize-py built earlier."""
        interpreter = self._interpreter()
        bytecode = SDK.parent / "bytecode"
        # Python would miss an edit that changes neither a file's size nor the second of its last change.
        shutil.rmtree(bytecode / "project", ignore_errors=True)
        bytecode.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            home = Path(scratch)
            work = home / snapshot.WORK
            work.mkdir()
            # A guest sees a folder under the name that grants it, and the author's own paths must not be built in.
            for name, folder in (self.folders | {"bytecode": bytecode}).items():
                (home / name).symlink_to(folder.resolve(), target_is_directory=True)
            self._write_plan(work, [f"/{name}" for name in self.folders], "/bytecode")
            (home / "recorder.wasm").write_bytes(snapshot.recorder(interpreter))
            (home / "sandgate.toml").write_text(
                "[plugins.python]\n"
                'source = "recorder.wasm"\n'
                'limits = { memory = "2GiB", cpu = "5m", time = "30m" }\n'
                f'allow = {{ read = {json.dumps(list(self.folders))}, write = ["{snapshot.WORK}", "bytecode"] }}\n'
            )
            # `call` does not wait for a first compilation.
            _run([gateway, "plugin", "inspect", "recorder.wasm"], home)
            try:
                _run([gateway, "call", "--config", "sandgate.toml", f"python__{snapshot.TOOL}"], home)
            except Failed:
                _raise_mistake(work)
                raise
            component = snapshot.with_memory(interpreter, (work / snapshot.MEMORY_FILE).read_bytes())
            _print_notes(work)
            return component

    def _interpreter(self) -> bytes:
        inputs = [self.kind.encode(), _run([self.componentize_py, "--version"], Path()).encode()]
        inputs += (file.read_bytes() for file in [BOOT, *sorted(WIT.rglob("*.wit"))])
        digest = hashlib.sha256(b"\0".join(inputs)).hexdigest()
        file = _cache() / f"{self.kind}-{digest[:32]}.wasm"
        if not file.exists():
            print(f"Building Python for every {self.kind} on this machine. Later builds are quick.", file=sys.stderr)
            # Beside the file, so that another build sees all of it or nothing.
            with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
                self._componentize(Path(scratch))
                Path(scratch, "out.wasm").replace(file)
        return file.read_bytes()

    def _write_plan(self, work: Path, path: list[str], bytecode: str | None) -> None:
        plan = self.plan | {"kind": self.kind, "path": path, "bytecode": bytecode}
        (work / "plan").write_bytes(marshal.dumps(plan, 4))

    def _componentize(self, work: Path, *folders: Path) -> bytes:
        shutil.copy(BOOT, work)
        # componentize-py would add an environment of its own choosing to the path.
        (work / "venv" / "lib" / "site-packages").mkdir(parents=True)
        command = [self.componentize_py, "--quiet", "--wit-path", str(WIT), "--world", f"{self.kind}-plugin"]
        command += ["componentize", BOOT.stem, "--output", "out.wasm"]
        command += (f"--python-path={folder.resolve()}" for folder in (work, *folders))
        _run(command, work, VIRTUAL_ENV=str(work.resolve() / "venv"))
        return (work / "out.wasm").read_bytes()


def _run(command: list[str], folder: Path, **variables: str) -> str:
    environment = os.environ | variables
    if cache := environment.get("SANDGATE_CACHE"):
        environment["SANDGATE_CACHE"] = os.path.abspath(cache)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Failed((done.stdout + done.stderr).strip() or f"{command[0]} ended with status {done.returncode}.")
    return done.stdout


def _raise_mistake(work: Path) -> None:
    if (file := work / "report.error").exists():
        raise Mistake(file.read_text("utf-8"))


def _print_notes(work: Path) -> None:
    print((work / "report.notes").read_text("utf-8"), end="", file=sys.stderr)


def _cache() -> Path:
    usual = {"darwin": Path.home() / "Library" / "Caches", "win32": os.environ.get("LOCALAPPDATA")}
    user = usual.get(sys.platform, os.environ.get("XDG_CACHE_HOME")) or Path.home() / ".cache"
    root = Path(os.environ.get("SANDGATE_CACHE") or Path(user, "sandgate")).absolute()
    for folder in (root, root / "python"):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return root / "python"
