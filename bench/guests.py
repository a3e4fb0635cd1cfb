"""The components under test. Each is built once for each state of its sources."""

import functools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT, sandgate
from harness.guests import PROBE, build_once, build_plugin, run_toolchain

from . import install
from .options import Options

LANGUAGES = {
    "rust": "Rust",
    "c": "C",
    "javascript": "JavaScript (QuickJS)",
    "starlingmonkey": "JavaScript (StarlingMonkey)",
    "python": "Python",
}
SOURCES = ROOT / "bench" / "wasm"


def chosen_languages(options: Options) -> list[str]:
    return [language for language in LANGUAGES if language == "rust" or language in options.contenders]


def install_toolchain(language: str) -> None:
    """scripts/setup has installed those of Python and JavaScript."""
    if language == "rust":
        install.run("bash", "-c", "source scripts/wasm-env")
    elif language == "c":
        install.run("scripts/setup-guests")


@contextmanager
def template(language: str) -> Iterator[Path]:
    install_toolchain(language)
    language = "javascript" if language == "starlingmonkey" else language
    with tempfile.TemporaryDirectory() as scratch:
        run_toolchain([sandgate(), "plugin", "new", "words", "--lang", language], Path(scratch))
        yield Path(scratch) / "words"


def build_command(language: str) -> list[object]:
    return [sandgate(), "plugin", "build", *(["--engine", language] if language == "starlingmonkey" else [])]


@functools.cache
def words(language: str = "rust") -> Path:
    """The skill that `plugin new` writes, whose tool is `count_words`."""

    def build(project: Path) -> Path:
        run_toolchain(build_command(language), project)
        return project / "words.wasm"

    with template(language) as project:
        if language not in ("javascript", "starlingmonkey"):
            return build_plugin(project)
        engine = [ROOT / "plugins" / "engine"] if language == "javascript" else []
        component = build_once(language, project, build, [ROOT / "sdk" / "javascript", ROOT / "wit", *engine])
        # It can take longer to compile than the harness waits for a gateway.
        run_toolchain([sandgate(), "plugin", "inspect", component], project)
        return component


def ten_tools() -> Path:
    with template("rust") as project:
        (project / "src" / "lib.rs").write_text((SOURCES / "ten_tools.rs").read_text())
        return build_plugin(project)


def extism_words() -> Path:
    def build(project: Path) -> Path:
        target = "wasm32-unknown-unknown"
        run_toolchain(["cargo", "build", "--release", "--locked", "--target", target, "--target-dir", "out"], project)
        return project / "out" / target / "release" / "extism_words.wasm"

    install_toolchain("rust")
    return build_once("extism-words", SOURCES / "extism", build, depends_on=[])


def probe() -> Path:
    """The tests' guest, which can spin, sleep and ask."""
    if not PROBE.exists():
        install.run("scripts/build-plugins", "tests")
    return PROBE
