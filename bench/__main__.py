"""The command line."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, Lab

from . import calls, install, machine, report, scenarios
from .options import CONTENDERS, Options, OtherServer
from .publish import publish
from .results import Result
from .runs import pooled


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse() -> argparse.Namespace:
    listed = "\n".join(f"  {name:14}{scenario.__doc__}" for name, scenario in scenarios.ALL.items())
    others = ", ".join(name for name in scenarios.ALL if name not in scenarios.DEFAULT)
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measures Sandgate beside its peers. It builds in release mode, unless SANDGATE_BIN is set.",
        epilog=f"scenarios:\n{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help=f"default: all but {others}")
    add("--seconds", type=positive, metavar="S", help="the length of a round; default: 3")
    add("--rounds", type=positive, metavar="N", help="rounds for each contender; default: 3")
    add("--runs", type=positive, default=1, metavar="N", help="whole runs, whose median is given; default: 1")
    add("--connections", type=positive, metavar="C", help="calls in flight; default: 32")
    add("--contenders", default=",".join(CONTENDERS), metavar="A,B", help=f"of {', '.join(CONTENDERS)}; default: all")
    add("--brief", action="store_true", help="tiny sizes and no warm-up: shows only that the benchmark works")
    add("--results", type=Path, metavar="DIR", help="gets SCENARIO.json; default: .cache/bench/results")
    add("--publish", action="store_true", help="measures nothing, and writes the saved results into the manual")
    add = parser.add_argument_group("one more contender in the scenario mcp").add_argument
    add("--mcp-url", metavar="URL", help="a Streamable HTTP server of your own, which is put under full load")
    add("--mcp-tool", default="count_words", metavar="NAME", help="default: %(default)s")
    add(
        "--mcp-arguments",
        type=json.loads,
        default=json.dumps(calls.ARGUMENTS),
        metavar="JSON",
        help="default: %(default)s",
    )
    add("--mcp-text", default=calls.COUNT, metavar="TEXT", help="the text of each result; default: %(default)s")
    add("--mcp-revision", choices=calls.REVISIONS, default=calls.SESSIONS, help="default: %(default)s")
    chosen = parser.parse_args()
    chosen.contenders = tuple(filter(None, chosen.contenders.split(",")))
    for kind, names, known in (
        ("scenario", chosen.scenarios, scenarios.ALL),
        ("contender", chosen.contenders, CONTENDERS),
    ):
        if unknown := [name for name in names if name not in known]:
            parser.error(f"there is no {kind} {unknown[0]}; choose from {', '.join(known)}")
    if chosen.mcp_url and chosen.scenarios and "mcp" not in chosen.scenarios:
        parser.error("--mcp-url needs the scenario mcp")
    return chosen


def options_of(chosen: argparse.Namespace) -> Options:
    seconds, rounds, connections = (1, 1, 4) if chosen.brief else (3, 3, 32)
    other = OtherServer(chosen.mcp_url, chosen.mcp_tool, chosen.mcp_arguments, chosen.mcp_text, chosen.mcp_revision)
    return Options(
        chosen.seconds or seconds,
        chosen.rounds or rounds,
        chosen.connections or connections,
        chosen.contenders,
        other if chosen.mcp_url else None,
        chosen.brief,
    )


def measure(name: str, options: Options) -> Result:
    began = time.monotonic()
    install.HOME.mkdir(parents=True, exist_ok=True)
    # Not in /tmp, which may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(dir=install.HOME) as folder, Lab(Path(folder)) as lab:
        result = scenarios.ALL[name](lab, options)
    result.conditions = machine.conditions(options, result.conditions)
    install.say(f"{name} took {time.monotonic() - began:.0f} s")
    return result


def main() -> None:
    chosen = parse()
    saved = chosen.results or install.HOME / ("brief" if chosen.brief else "results")
    if chosen.publish:
        publish(saved, ROOT / "docs" / "performance.md", chosen.scenarios or list(scenarios.DEFAULT))
        return
    install.build_release()
    runs: dict[str, list[Result]] = {name: [] for name in chosen.scenarios or scenarios.DEFAULT}
    # A scenario's runs are far apart, so that one slow spell of the machine does not fall on all of them.
    for _ in range(chosen.runs):
        for name, so_far in runs.items():
            try:
                so_far.append(measure(name, options_of(chosen)))
            except calls.WrongReply as error:
                sys.exit(f"bench: {name} failed: {error}")
            result = pooled(so_far)
            result.save(saved / f"{name}.json")
            if len(so_far) == chosen.runs:
                print(report.details(name, result), end="\n\n", flush=True)
    results = [pooled(all_runs) for all_runs in runs.values()]
    if any(result.verdicts for result in results):
        print(f"### Targets\n\n{report.summary(results)}")


main()
