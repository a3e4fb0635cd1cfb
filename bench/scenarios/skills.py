"""What the skill template costs in each language, and beside another Wasm host."""

import json
import subprocess

from harness import Lab, sandgate

from .. import calls, gateways, guests, install, stdio, wrk
from ..calls import WrongReply
from ..compare import Contender, compare
from ..gateways import TOOL
from ..guests import LANGUAGES
from ..options import Options
from ..pairing import Pairing
from ..report import number
from ..results import Result, Table, Verdict


def _over_rest(lab: Lab, chosen: list[str]) -> dict[str, Contender]:
    def contender(language: str) -> Contender:
        gateway = gateways.serve(lab, gateways.words(language))
        return wrk.contender(f"{LANGUAGES[language]} skill", gateway.process, calls.rest(gateway.url, TOOL))

    return {language: contender(language) for language in chosen}


def languages(lab: Lab, options: Options) -> Result:
    """the skill over REST in each language, beside the Rust skill"""
    skills = _over_rest(lab, guests.chosen_languages(options))
    rust = skills.pop("rust")
    pairing = Pairing(rust)
    for language, skill in skills.items():
        pairing.add(skill, rust, skill.name, "the Rust skill", None if language == "c" else 0.1)
    return pairing.run(options)


def _floor_micros(language: str, options: Options) -> float:
    arguments = ["count_words", json.dumps(calls.ARGUMENTS), str(options.seconds)]
    command = [str(install.native()), "floor", str(guests.words(language)), *arguments]
    seen = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    if seen["reply"] != calls.COUNT:
        raise WrongReply(f"the floor in {language} gave {seen['reply']}")
    return float(seen["seconds"] / seen["calls"] * 1e6)


def floor(lab: Lab, options: Options) -> Result:
    """a bare wasmtime instantiate and call in each language, and the gateway's CPU above it"""
    # QuickJS calls the host in each call, and the floor has none.
    skills = _over_rest(lab, [language for language in guests.chosen_languages(options) if language != "javascript"])
    result = Result(series=compare(list(skills.values()), options))
    rows = []
    for language, series in zip(skills, result.series, strict=True):
        bare, ours = _floor_micros(language, options), series.median(lambda one: one.cpu_micros)
        rows.append([LANGUAGES[language], number(bare), number(ours), number(ours - bare)])
        above = [one.cpu_micros - bare for one in series.rounds]
        beside = f"bare wasmtime, at {number(bare)} µs"
        result.verdicts.append(Verdict(f"CPU for a REST call of the {series.name}", beside, above, unit="µs more"))
        if language == "python":
            times = [one.cpu_micros / bare for one in series.rounds]
            result.verdicts.append(Verdict("CPU for a Python call", "its floor", times, "at most", 1.25))
    result.tables.append(Table(["Language", "Floor, µs", "A whole REST call, µs", "Above the floor, µs"], rows))
    return result


def over_stdio(lab: Lab, options: Options) -> Result:
    """the Rust skill over MCP's stdio, beside hyper-mcp"""
    gateways.configure(lab, gateways.words())
    ours = stdio.Server(lab, "Sandgate", [sandgate(), "mcp"], TOOL).contender()
    pairing = Pairing(ours)
    if "hyper-mcp" in options.contenders:
        config = lab.write("hyper.json", json.dumps({"plugins": {"words": {"url": guests.extism_words().as_uri()}}}))
        command = [install.crate("hyper-mcp"), "--config-file", config]
        settings = {"RUST_LOG": "warn", "HYPER_MCP_LOG_PATH": lab.directory, "XDG_CACHE_HOME": lab.directory}
        theirs = stdio.Server(lab, "hyper-mcp", command, "words-count_words", **settings).contender()
        pairing.add(ours, theirs, "Rust skill over stdio", "the same tool on hyper-mcp", 1)
    return pairing.run(options)
