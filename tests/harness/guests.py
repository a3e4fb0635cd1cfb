"""Builds plugin projects as their authors would: outside the checkout, with `sandgate plugin build`."""

import fcntl
import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

from .environment import CACHE, NODE_BIN, ROOT, environment, python, sandgate

BUILT = CACHE / "plugins"
PROBE = CACHE / "guests" / "probe.wasm"
QUICKJS = ROOT / "host" / "gateway" / "assets" / "plugins" / "engine.wasm"
GENERATED = (".sandgate", ".venv", "node_modules", "target", "__pycache__", ".mypy_cache", "*.wasm")
BUILD_TIMEOUT = 900


def toolchain_path() -> str:
    """A `PATH` with every guest toolchain that the setup scripts install."""
    folders = [python().parent, NODE_BIN, CACHE / "cosign" / "bin", CACHE / "go" / "bin", CACHE / "rust-wasm" / "bin"]
    return os.pathsep.join([*map(str, folders), os.environ["PATH"]])


def build_plugin(folder: Path, engine: str | None = None) -> Path:
    """The component of the project in `folder`, built once for each state of its sources, its SDK and the WIT."""
    manifest = tomllib.loads((folder / "plugin.toml").read_text())
    sdk = ROOT / "sdk" / {"typescript": "javascript"}.get(manifest["language"], manifest["language"])
    name = f"{manifest['name']}-{engine}" if engine else manifest["name"]
    depends_on = [sdk, ROOT / "wit", *([QUICKJS] if sdk.name == "javascript" and not engine else [])]

    def build(project: Path) -> Path:
        run_toolchain([sandgate(), "plugin", "build", *(["--engine", engine] if engine else [])], project)
        return project / f"{manifest['name']}.wasm"

    return _compiled(build_once(name, folder, build, depends_on))


def build_sdk_guest(language: str) -> Path:
    """The guest that uses every function of that language's SDK.

    In Python and TypeScript it is a new skill with `sdk_tools` added, so that the tests of the template and of the
    SDK share one slow compilation.
    """
    sources = ROOT / "tests" / "guests" / language
    if language == "c":
        return build_plugin(sources)
    if language == "go":
        return build_go_guest("skill")
    suffix, line = {"python": ("py", "import sdk_tools"), "typescript": ("ts", 'export * from "./sdk_tools";')}[
        language
    ]
    with tempfile.TemporaryDirectory() as scratch:
        run_toolchain([sandgate(), "plugin", "new", "word-tools", "--lang", language, "--kind", "skill"], Path(scratch))
        project = Path(scratch) / "word-tools"
        shutil.copy(sources / f"sdk_tools.{suffix}", project)
        with (project / f"plugin.{suffix}").open("a") as source:
            print(line, file=source)
        return build_plugin(project)


def build_go_guest(kind: str) -> Path:
    """A new Go plugin with the files of `tests/guests/go/KIND` added, whose `probe` gets the template's hooks."""
    with tempfile.TemporaryDirectory() as scratch:
        run_toolchain([sandgate(), "plugin", "new", "word-tools", "--lang", "go", "--kind", kind], Path(scratch))
        project = Path(scratch) / "word-tools"
        shutil.copytree(ROOT / "tests" / "guests" / "go" / kind, project, dirs_exist_ok=True)
        source = project / "plugin.go"
        source.write_text(re.sub(r"\.Register\((.*)\)", r".Register(probe(\1))", source.read_text()))
        return build_plugin(project)


def build_plain() -> Path:
    """A component with none of the gateway's interfaces, and doc comments in a `package-docs` section."""

    def build(project: Path) -> Path:
        sdk = os.environ.get("WASI_SDK_PATH")
        clang = [f"{sdk}/bin/clang"] if sdk else ["clang", "--target=wasm32-wasi", "--sysroot=/usr"]
        run_toolchain([*clang, "-mexec-model=reactor", "plain.c", "-o", "core.wasm"], project)
        run_toolchain(["jco", "embed", "core.wasm", "--wit", "plain.wit", "-o", "typed.wasm"], project)
        run_toolchain(["jco", "new", "typed.wasm", "--wasi-reactor", "-o", "plain.wasm"], project)
        docs = b"\x01" + (project / "package-docs.json").read_bytes()
        component = project / "plain.wasm"
        component.write_bytes(component.read_bytes() + custom_section("package-docs", docs))
        return component

    return build_once("plain", ROOT / "tests" / "guests" / "plain", build, depends_on=[])


def custom_section(name: str, content: bytes) -> bytes:
    """What can be appended to a component to change its digest and nothing that it does."""
    body = _leb128(len(name)) + name.encode() + content
    return b"\0" + _leb128(len(body)) + body


def _leb128(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _leb128(number >> 7)


def build_once(name: str, folder: Path, build: Callable[[Path], Path], depends_on: list[Path]) -> Path:
    """Runs `build` on a copy of `folder` and keeps the file that it returns. Parallel workers wait for one another."""
    digest = hashlib.sha256()
    for root in [folder, *depends_on]:
        for path in _sources(root) if root.is_dir() else [root]:
            digest.update(f"{path.relative_to(root)}\0".encode() + hashlib.sha256(path.read_bytes()).digest())
    component = BUILT / digest.hexdigest()[:16] / f"{name}.wasm"
    component.parent.mkdir(parents=True, exist_ok=True)
    with component.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not component.exists():
            with tempfile.TemporaryDirectory() as scratch:
                project = shutil.copytree(folder, Path(scratch) / name, ignore=shutil.ignore_patterns(*GENERATED))
                shutil.copy(build(project), component.with_suffix(".part"))
            component.with_suffix(".part").rename(component)
    return component


def run_toolchain(command: list[object], folder: Path) -> str:
    """Runs a command that must succeed, and may take minutes. Returns what it printed."""
    result = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=environment(PATH=toolchain_path(), CARGO_TARGET_DIR=CACHE / "plugins-target"),
        capture_output=True,
        text=True,
        timeout=BUILD_TIMEOUT,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@functools.cache
def _compiled(component: Path) -> Path:
    """Fills the compile cache, because an interpreter can take longer to compile than a test waits for a gateway."""
    with component.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run_toolchain([sandgate(), "plugin", "inspect", component], component.parent)
    return component


def _sources(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not any(path.match(pattern) for pattern in GENERATED):
            yield from _sources(path) if path.is_dir() else [path]
