"""A plugin that is just a file: how soon it answers, how soon an edit does, and what a call costs."""

import json
import time
from pathlib import Path

from harness import Gateway, Lab, sandgate
from harness.guests import run_toolchain
from harness.process import PATIENCE

from .. import calls, gateways, guests, wrk
from ..calls import WrongReply
from ..compare import Contender
from ..gateways import TOOL
from ..options import Options
from ..pairing import Pairing
from ..results import Result, Verdict

# The gateway looks at its files this often, so the edits are spread over that time.
POLL_SECONDS = 0.25


def _seconds_to_answer(folder: Path, cache: Path) -> float:
    """Leaves the project in `folder`, as `words`."""
    command = ["env", f"SANDGATE_CACHE={cache}", sandgate(), "plugin"]
    began = time.monotonic()
    run_toolchain([*command, "new", "words", "--lang", "javascript"], folder)
    run = [*command, "run", "plugin.js", "count_words", json.dumps(calls.ARGUMENTS)]
    answer = run_toolchain(run, folder / "words").strip()
    if answer != calls.COUNT:
        raise WrongReply(f"`plugin run` of a new script gave {answer!r}")
    return time.monotonic() - began


def _seconds_to_live(gateway: Gateway, script: Path, source: str, text: str) -> float:
    began = time.monotonic()
    script.write_text(source)
    while (seen := gateway.call(TOOL, **calls.ARGUMENTS).text) != text:
        if time.monotonic() - began > PATIENCE:
            raise WrongReply(f"an edited script still gives {seen!r}: {gateway.log}")
        time.sleep(0.01)
    return time.monotonic() - began


def _edits(lab: Lab, script: Path, count: int) -> list[float]:
    gateway, source, seconds = gateways.serve(lab, gateways.plugin("words", script)), script.read_text(), []
    for edit in range(count):
        time.sleep(POLL_SECONDS * (1 + edit / count))
        # A source that no cache has seen.
        mark = f"{time.time_ns()}: "
        edited = source.replace("return ", f'return "{mark}" + ')
        seconds.append(_seconds_to_live(gateway, script, edited, mark + calls.COUNT))
    gateway.stop()
    script.write_text(source)
    return seconds


def _over_rest(lab: Lab, name: str, source: Path) -> Contender:
    gateway = gateways.serve(lab, gateways.plugin("words", source))
    return wrk.contender(name, gateway.process, calls.rest(gateway.url, TOOL))


def scripts(lab: Lab, options: Options) -> Result:
    """a script skill: its calls beside the Rust skill's, its first answer, an edit, and its size when built"""
    cold, warm = [], []
    for _ in range(options.rounds):
        folder = gateways.corner(lab).directory
        cold.append(_seconds_to_answer(folder, folder / "cache"))
        warm.append(_seconds_to_answer(gateways.corner(lab).directory, folder / "cache"))
    script, built = folder / "words" / "plugin.js", folder / "words" / "words.wasm"
    run_toolchain([sandgate(), "plugin", "build"], script.parent)
    edits = _edits(lab, script, options.size(10, brief=1))

    rust = _over_rest(lab, "Rust skill", guests.words())
    pairing = Pairing(rust)
    for name, source, target in (("Script skill", script, 0.25), ("The same, built", built, None)):
        pairing.add(_over_rest(lab, name, source), rust, name, "the Rust skill", target)
    result = pairing.run(options)
    result.verdicts += [
        Verdict("From an empty folder to an answer, with an empty compile cache", "", cold, "under", 2, "s"),
        Verdict("From an empty folder to an answer, with the engine cached", "", warm, "under", 2, "s"),
        Verdict("From an edit to its first answer under `serve`", "", edits, "under", 1, "s"),
        Verdict("Size of the built skill", "", [built.stat().st_size / 1e6], "under", 2, "MB"),
    ]
    return result
