"""The command line, and the report."""

import argparse
import sys
import tempfile
import textwrap
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

from harness import Lab

from .arguments import tool_names
from .description import Description
from .documents import Unreadable
from .trial import Outcome, Trial, Verdict

PASSING_PERCENT = 99


def main(about: str) -> int:
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("description", type=Path, help="a Swagger 2.0 or OpenAPI 3 file, in JSON or YAML")
    parser.add_argument("--seed", type=int, default=1, help="another seed makes other arguments")
    parser.add_argument("--only", metavar="PATTERN", default="*", help="only these operationIds or paths")
    parser.add_argument("--verbose", action="store_true", help="show the arguments and the request of each failure")
    options = parser.parse_args()
    try:
        description = Description(options.description)
    except Unreadable as error:
        parser.error(str(error))
    chosen = [
        (operation, name)
        for operation, name in zip(description.operations, tool_names(description.operations), strict=True)
        if fnmatchcase(operation.id, options.only) or fnmatchcase(operation.path, options.only)
    ]
    if not chosen:
        parser.error("there is no operation to try")

    verdicts = []
    with tempfile.TemporaryDirectory() as directory, Lab(Path(directory)) as lab:
        trial = Trial(lab, description, options.seed)
        for operation, name in chosen:
            verdicts.append(verdict := trial.judge(operation, name))
            if verdict.outcome != Outcome.RIGHT:
                print(f"{verdict.outcome}: {operation}: {' '.join(verdict.reason.split()):.400}")
                if options.verbose and verdict.evidence:
                    print(textwrap.indent(verdict.evidence, "    "))
                sys.stdout.flush()
    return 0 if summarize(description, verdicts) else 1


def summarize(description: Description, verdicts: list[Verdict]) -> bool:
    right = [verdict for verdict in verdicts if verdict.outcome == Outcome.RIGHT]
    whole = sum(verdict.is_wholly_validated for verdict in right)
    reading = ", on this script's translation to 3.0" if description.is_swagger else ""
    print(f"Calls made: {sum(verdict.calls for verdict in verdicts)}. The decoder compared the values of each.")
    print(f"Judged by openapi-core{reading}: {whole} right operations wholly, and {len(right) - whole} as far as it")
    print("can read them, with the rest by the decoder and openapi-schema-validator.")
    for outcome, count in Counter(verdict.outcome for verdict in verdicts if verdict.outcome != Outcome.RIGHT).items():
        print(f"{count} {outcome}")
    passed = len(right) * 100 >= len(verdicts) * PASSING_PERCENT
    figure = f"{len(right)}/{len(verdicts)} right ({len(right) * 1000 // len(verdicts) / 10}%)"
    print(f"{'PASS' if passed else 'FAIL'}: {description.file.name}, OpenAPI {description.version}: {figure}")
    return passed
