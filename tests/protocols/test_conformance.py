"""The official MCP conformance suite, with Sandgate as the server and as the client.

Every scenario that a revision's requirements name counts here, scored or not, and a warning counts as a failure.
"""

import json
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from harness import CACHE, NODE_BIN, PEERS, python, sandgate
from peers.mcp_conformance import conformance_server
from peers.mcp_wire import ERAS

pytestmark = pytest.mark.timeout(600)

SUITE = NODE_BIN.parent / "@modelcontextprotocol" / "conformance"
BASELINE = yaml.safe_load(Path(__file__).with_name("mcp-conformance-baseline.yml").read_text())

# These allow a reply only some hundred milliseconds, so on a busy machine they get further tries, alone. So does
# the last, which asks on the session's own stream without waiting for the client to open that.
HURRIED = re.compile(r"server-stateless|sse-retry|tools-call-with-logging|tasks-.*|elicitation-sep1034-client-defaults")

# Here the authorization server is at fault, and the login or the call has to fail.
REFUSALS = re.compile(
    r"auth/(scope-retry-limit|.*-mismatch|iss-(supported-missing|wrong-issuer|unexpected|normalized))"
)


@dataclass
class Result:
    faults: dict[str, str]
    folder: Path


class Suite:
    def __init__(self, lab, revision: str, role: str, *target: str):
        self.lab, self.revision, self.role, self.target = lab, revision, role, target
        requirements = yaml.safe_load((SUITE / "requirements" / f"{revision}.yaml").read_text())
        self.required = set(requirements[role])
        self.scenarios = self.required | {one["scenario"] for one in requirements["not_scored"] if one["leg"] == role}
        self.excused = {entry for entry in BASELINE[role] if entry.partition(":")[0] in self.scenarios}

    def run(self, *selection: str) -> dict[str, Result]:
        node = shutil.which("node", path=CACHE / "node22" / "bin") or "node"
        output = self.lab.directory / f"results-{len(self.lab.processes)}"
        command = [node, SUITE / "dist" / "index.js", self.role, *self.target, *selection, "--output-dir", output]
        self.lab.spawn("conformance", command).popen.wait()
        results = {}
        for file in output.rglob("checks.json"):
            name = re.sub(r"-\d{4}-\d\d-\d\dT.*", "", file.parent.relative_to(output).as_posix())
            name = name.removeprefix("server-") if self.role == "server" else name
            faults = {
                f"{name}:{check['id']}": check.get("errorMessage") or check["description"]
                for check in json.loads(file.read_text())
                if check["status"] in ("FAILURE", "WARNING")
            }
            results[name] = Result(faults, file.parent)
        return results

    def run_all(self) -> dict[str, Result]:
        results = self.run("--requirements", self.revision)
        assert set(results) == self.scenarios
        for name in filter(HURRIED.fullmatch, sorted(results)):
            for _ in range(3):
                if name not in self.excused and set(results[name].faults) - self.excused:
                    results |= self.run("--scenario", name, "--spec-version", self.revision, "--force")
        return results

    def judge(self, results: dict[str, Result]) -> None:
        failing = {name for name, result in results.items() if result.faults}
        faults = {key: why for name in failing - self.excused for key, why in results[name].faults.items()}
        unexpected = [f"{key}: {why}" for key, why in faults.items() if key not in self.excused]
        assert not unexpected, "\n".join(sorted(unexpected))
        assert self.excused <= failing | set(faults), "the baseline excuses something that passes"
        assert not failing & self.required


@pytest.mark.parametrize("revision", ERAS)
def test_as_a_server_with_the_suites_tools_behind_it(lab, revision):
    config = 'upstreams.suite = { mcp = "${FIXTURE}/mcp", prefix = "", sampling = "caller", roots = "caller" }'
    gateway = lab.serve(config, FIXTURE=lab.web(conformance_server(revision)).url)
    suite = Suite(lab, revision, "server", "--url", f"{gateway.url}/mcp")
    suite.judge(suite.run_all())


@pytest.mark.parametrize("revision", ERAS)
def test_as_a_client(lab, revision):
    driver = shlex.join(map(str, [python(), "-S", PEERS / "mcp_conformance_client.py", sandgate()]))
    suite = Suite(lab, revision, "client", "--command", driver, "--timeout", "500000")
    results = suite.run_all()
    suite.judge(results)
    for name in results.keys() - suite.excused:
        said, complaint = ((results[name].folder / file).read_text() for file in ("stdout.txt", "stderr.txt"))
        assert said.strip() == ("refused" if REFUSALS.fullmatch(name) else "done"), f"{name}: {complaint}"
