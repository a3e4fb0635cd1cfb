"""What `scripts/record-surface` does."""

import sys
import tempfile
from pathlib import Path

from harness import Lab

from . import readers, surface

with tempfile.TemporaryDirectory() as scratch, Lab(Path(scratch)) as lab:
    sources = readers.sources(lab)
refused = [
    f"{name}: {line}"
    for name, source in sources.items()
    for line in surface.record(surface.RECORDED / f"{name}.json", readers.read(name, source))
]
sys.exit(
    "\n".join(["These would break what was released, so their records are unchanged:", *refused]) if refused else 0
)
