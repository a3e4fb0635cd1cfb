"""An author who has the SDKs' packages, and no checkout."""

import tomllib
from pathlib import Path

from harness import CACHE, ROOT, Lab, python
from harness.guests import run_toolchain

UV = CACHE / "uv" / "bin" / "uv"
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]

PYTHON_PLUGIN = '''
    from sandgate import kv, tool


    @tool
    def count_words(text: str) -> int:
        """Adds a text's words to a total."""
        return int(kv.update("total", lambda total: total + len(text.split()), default=0))
'''

TYPESCRIPT_PLUGIN = """
    import { kv } from "sandgate";

    /** Adds a text's words to a total. */
    export function countWords(text: string): number {
      return kv.update("total", (total) => Number(total ?? 0) + text.split(" ").length);
    }
"""


def build_packages(folder: Path) -> Path:
    run_toolchain([ROOT / "scripts" / "package-sdks", folder], folder)
    return folder


def start_in_python(lab: Lab, package: Path | str, *options: str) -> Path:
    """Returns the folder of the new environment's commands."""
    lab.write("plugin.py", PYTHON_PLUGIN)
    run_toolchain([python(), "-m", "venv", "--without-pip", ".venv"], lab.directory)
    run_toolchain([UV, "pip", "install", "--python", ".venv/bin/python", *options, package], lab.directory)
    return lab.directory / ".venv" / "bin"


def start_in_typescript(lab: Lab, package: Path, *options: str) -> Path:
    """Returns the folder of the project's commands."""
    lab.write("plugin.ts", TYPESCRIPT_PLUGIN)
    lab.write("package.json", '{"type": "module"}')
    run_toolchain(["npm", "install", "--no-audit", "--no-fund", *options, package], lab.directory)
    return lab.directory / "node_modules" / ".bin"
