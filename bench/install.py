"""Installs a program into .cache when a scenario first needs it."""

import os
import subprocess
import sys
from pathlib import Path

from harness import CACHE, ROOT, sandgate
from harness.environment import required

HOME = CACHE / "bench"
CRATES = {
    "mcp-proxy": ["mcp-proxy@0.6.0", "--no-default-features", "--features", "protocol-2026-07-28"],
    "hyper-mcp": ["hyper-mcp@0.8.3", "--config", "bench/environments/hyper-mcp.toml"],
}


def say(news: str) -> None:
    print(f"bench: {news}", file=sys.stderr, flush=True)


def run(*command: str | Path) -> None:
    subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)


def build_release() -> None:
    """Builds the gateway and the native contenders, unless SANDGATE_BIN names a build."""
    if "SANDGATE_BIN" not in os.environ:
        run("cargo", "build", "--release", "--locked", "--workspace")
        os.environ["SANDGATE_BIN"] = str(ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "sandgate")


def native() -> Path:
    return required(sandgate().with_name("sandgate-bench-native"), "run `cargo build --workspace`")


def crate(name: str) -> Path:
    program = HOME / "bin" / name
    if not program.exists():
        run("cargo", "install", "--locked", "--root", HOME, *CRATES[name])
    return program


def venv(name: str) -> Path:
    """The environment that has the packages of bench/environments/NAME.txt."""
    requirements = ROOT / "bench" / "environments" / f"{name}.txt"
    folder, wanted = HOME / "venvs" / name, f"{ROOT}\n{requirements.read_text()}"
    installed = folder / ".installed"
    if not installed.exists() or installed.read_text() != wanted:
        say(f"installing {requirements.relative_to(ROOT)}")
        run(sys.executable, "-m", "venv", "--clear", "--without-pip", folder)
        uv = CACHE / "uv" / "bin" / "uv"
        run(uv, "pip", "install", "-q", "--compile-bytecode", "--python", folder / "bin" / "python", "-r", requirements)
        installed.write_text(wanted)
    return folder
