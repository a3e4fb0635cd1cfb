"""Where the programs under test are, and the environment that they run in."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"
PEERS = ROOT / "tests" / "peers"
NODE_BIN = CACHE / "node" / "node_modules" / ".bin"

# A developer's keys must never be spent by a test, nor their settings change its outcome.
SCRUBBED = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_", "OTEL_", "SANDGATE_")


def required(path: Path, remedy: str) -> Path:
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: {remedy}")
    return path


def sandgate() -> Path:
    binary = Path(os.environ.get("SANDGATE_BIN", ROOT / "target" / "debug" / "sandgate"))
    return required(binary.absolute(), "run `cargo build`, or set SANDGATE_BIN")


def python(venv: str = "main") -> Path:
    """The interpreter that has the packages of `tests/environments/VENV.txt`."""
    return required(CACHE / "venvs" / venv / "bin" / "python", "run scripts/setup")


def environment(**extra: object) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(SCRUBBED) and not name.lower().endswith("_proxy")
    }
    provided = {
        "SANDGATE_CACHE": CACHE / "sandgate",
        # A gateway keeps its operator's key there. Each lab has a folder of its own instead.
        "XDG_STATE_HOME": CACHE / "state",
        "PROBE": CACHE / "guests" / "probe.wasm",
        "PROBE_POLICY": CACHE / "guests" / "probe_policy.wasm",
        "PYTHON": python(),
        "PEERS": PEERS,
        "NODE_BIN": NODE_BIN,
    }
    return inherited | {name: str(value) for name, value in (provided | extra).items()}
