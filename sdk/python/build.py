"""Builds `plugin.py` in the current folder into a component. `sandgate plugin build` runs it: `build.py OUT`."""

from __future__ import annotations

import ast
import os
import shutil
import site
import sys
from pathlib import Path

from builder import contents
from builder.toolchain import SDK, Build, Failed, Mistake
from builder.wasm import Unfamiliar

SOURCE = Path("plugin.py")
VENV = Path(".venv")
HOOKS = {
    "policy": {"map_tools", "before_call", "after_call"},
    "translator": {"tools_for", "message_for", "result_for"},
}


def find_toolchain() -> str:
    folders = [VENV / "bin", VENV / "Scripts", os.environ.get("PATH", ""), Path(sys.executable).parent]
    found = shutil.which("componentize-py", path=os.pathsep.join(map(str, folders))) or sys.exit(
        "componentize-py is missing; install it with `python3 -m venv .venv && .venv/bin/pip install componentize-py`."
    )
    return os.path.abspath(found)


def find_sites() -> list[Path]:
    """The folders of installed packages: those of `.venv`, else of the active environment, else of this Python."""
    for venv in filter(None, [VENV, os.environ.get("VIRTUAL_ENV")]):
        if found := [*Path(venv).glob("lib/*/site-packages"), *Path(venv).glob("Lib/site-packages")]:
            return found[:1]
    return [Path(folder) for folder in [site.getusersitepackages(), *site.getsitepackages()] if os.path.isdir(folder)]


def find_kind() -> str:
    """Reads the source without running it, because its imports exist only inside the component."""
    try:
        module = ast.parse(SOURCE.read_bytes(), str(SOURCE))
    except FileNotFoundError:
        sys.exit(f"There is no {SOURCE} in {Path.cwd()}.")
    except SyntaxError as error:
        sys.exit(f"{SOURCE}:{error.lineno}: {error.msg} (as Python {sys.version.split()[0]} reads it).")
    names = set()
    for statement in module.body:
        if isinstance(statement, ast.FunctionDef):
            names.add(statement.name)
        elif isinstance(statement, ast.ImportFrom):
            names.update(alias.asname or alias.name for alias in statement.names)
    kinds = [kind for kind, hooks in HOOKS.items() if names & hooks]
    if len(kinds) > 1:
        sys.exit(f"{SOURCE} has the hooks of a policy and of a translator; a plugin is one or the other.")
    return kinds[0] if kinds else "skill"


def build() -> bytes:
    kind, toolchain, sites = find_kind(), find_toolchain(), find_sites()
    modules = contents.Modules(Path(), sites)
    modules.gather()
    folders = {"project": Path(), "sdk": SDK} | {f"packages{index or ''}": each for index, each in enumerate(sites)}
    plan: dict[str, object] = {"carried": modules.carried, "native": modules.native}
    job = Build(toolchain, kind, folders, plan | {"zones": contents.time_zones(sites)})
    gateway = shutil.which(os.environ.get("SANDGATE_BIN") or "sandgate")
    if gateway and not modules.needs_linking:
        try:
            return job.from_interpreter(os.path.abspath(gateway))
        except (Failed, Unfamiliar, OSError) as error:
            print(f"The quick way to build failed, so this takes longer: {error}", file=sys.stderr)
    return job.from_scratch()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: build.py OUT")
    try:
        component = build()
    except (Failed, Mistake) as error:
        sys.exit(str(error))
    Path(sys.argv[1]).parent.mkdir(parents=True, exist_ok=True)
    Path(sys.argv[1]).write_bytes(component)
