"""The official A2A SDKs as peers, by the version of the protocol that each speaks."""

import json
from dataclasses import dataclass

from .lab import Lab
from .process import Process


@dataclass
class Sdk:
    suffix: str
    venv: str

    def agent(self, lab: Lab, port: int | None = None) -> Process:
        """Starts the agent of `peers/agent_behaviour.py`."""
        return lab.peer(f"agent_{self.suffix}.py", venv=self.venv, port=port)

    def client(self, lab: Lab, url: str, *steps: dict, key: str | None = None) -> list[dict]:
        """Runs the steps of `peers/client_steps.py`, and returns the result of each."""
        args = [url, key] if key else [url]
        return json.loads(lab.run_peer(f"client_{self.suffix}.py", *args, venv=self.venv, stdin=json.dumps(steps)))


SDKS = {"1.0": Sdk("v1", "main"), "0.3": Sdk("v03", "a2a03")}
