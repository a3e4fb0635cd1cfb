"""Builds `plugin.py` in the current folder into a component. `sandgate plugin build` runs it: `build.py OUT`."""

from __future__ import annotations

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

SDK = Path(__file__).resolve().parent
SOURCE = Path("plugin.py")
VENV = Path(".venv")
HOOKS = {
    "policy": {"map_tools", "before_call", "after_call"},
    "translator": {"tools_for", "message_for", "result_for"},
}


def find_toolchain() -> str:
    folders = [VENV / "bin", VENV / "Scripts", os.environ.get("PATH", ""), Path(sys.executable).parent]
    return shutil.which("componentize-py", path=os.pathsep.join(map(str, folders))) or sys.exit(
        "componentize-py is missing; install it with `python3 -m venv .venv && .venv/bin/pip install componentize-py`."
    )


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


def build(out: str) -> int:
    kind = find_kind()
    command = [find_toolchain(), "--quiet", "--wit-path", str(SDK.parent / "wit"), "--world", f"{kind}-plugin"]
    command += ["componentize", f"sandgate._exports.{kind}", "-p", ".", "-p", str(SDK), "--output", out]
    # componentize-py takes the plugin's dependencies from the environment that this names.
    venv = {"VIRTUAL_ENV": str(VENV.resolve())} if VENV.is_dir() else {}
    return 1 if subprocess.call(command, env={**os.environ, **venv}) else 0


if __name__ == "__main__":
    sys.exit(build(sys.argv[1]) if len(sys.argv) == 2 else "Usage: build.py OUT")
