"""`sandgate-build OUT`: builds `plugin.py` into a component with this package's SDK, where no gateway is installed."""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
KIT = Path(".sandgate")


def main() -> int:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit("Usage: sandgate-build OUT.wasm")
    # The same layout as `sandgate plugin build` makes.
    shutil.copytree(HERE / "kit", KIT, dirs_exist_ok=True)
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(HERE.parent / "sandgate", KIT / "sdk" / "sandgate", ignore=ignore, dirs_exist_ok=True)
    return subprocess.call([sys.executable, KIT / "sdk" / "build.py", sys.argv[1]])
