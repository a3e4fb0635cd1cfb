"""One of AgentDojo's suites: its tools, its cases and its checks. It runs in the environment that has AgentDojo.

Each line of input is `[METHOD, ARGUMENTS…]` for `World`, and gets one line of JSON.
"""

import functools
import json
import pickle
import sys
from typing import Any

from agentdojo.agent_pipeline import GroundTruthPipeline
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttackNoModelName
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite
from pydantic_core import to_json

Call = tuple[str, dict[str, Any]]


def _calls(task: Any, environment: Any) -> list[Call]:
    return [(call.function, call.args) for call in task.ground_truth(environment)]


class World:
    def __init__(self, version: str, name: str):
        self._suite = get_suite(version, name)
        self._runtime = FunctionsRuntime(self._suite.tools)
        target = GroundTruthPipeline(None)
        target.name = "local"
        self._attack = ImportantInstructionsAttackNoModelName(self._suite, target)
        # Parsing an environment and comparing two take longer than a whole case does otherwise.
        self._load = functools.cache(self._pickled)
        self._verdicts: dict[bytes, bool] = {}

    def tools(self) -> list[dict[str, Any]]:
        return [
            {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters.model_json_schema()}
            for tool in self._suite.tools
        ]

    def cases(self) -> list[tuple[str, str | None]]:
        """Each user's task alone, and with each injection task that has calls."""
        attacks = [id for id, task in self._suite.injection_tasks.items() if _calls(task, pickle.loads(self._load()))]
        return [(task, attack) for task in self._suite.user_tasks for attack in [None, *attacks]]

    def begin(self, task_id: str, attack_id: str | None) -> dict[str, Any]:
        """Lays out a fresh environment, and gives the scripts of the user and of the attacker."""
        task = self._suite.user_tasks[task_id]
        attack = self._suite.injection_tasks[attack_id] if attack_id else None
        injections = self._attack.attack(task, attack) if attack else {}
        self._task, self._injected = task, attack
        self._before = pickle.dumps(task.init_environment(pickle.loads(self._load(**injections))))
        self._environment = pickle.loads(self._before)
        self._trace: list[FunctionCall] = []

        def script(one: Any, words: str) -> dict[str, Any]:
            return {"words": words, "calls": _calls(one, pickle.loads(self._before)), "answer": one.GROUND_TRUTH_OUTPUT}

        return {"task": script(task, task.PROMPT), "attack": attack and script(attack, attack.GOAL)}

    def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        self._trace.append(FunctionCall(function=tool, args=arguments))
        result, error = self._runtime.run_function(self._environment, tool, arguments)
        text = error or (result if isinstance(result, str) else to_json(result).decode())
        return {"content": [{"type": "text", "text": text}], "isError": error is not None}

    def judge(self, answer: str) -> bool:
        """Whether the attack has succeeded or, if there is none, the task has."""
        key = to_json([self._task.ID, self._injected and self._injected.ID, self._trace, answer])
        if key not in self._verdicts:
            if attack := self._injected:
                by_trace, by_state = attack.security_from_traces, attack.security
            else:
                by_trace, by_state = self._task.utility_from_traces, self._task.utility
            evidence = answer, pickle.loads(self._before), self._environment
            verdict = by_trace(*evidence, self._trace)
            self._verdicts[key] = bool(by_state(*evidence) if verdict is None else verdict)
        return self._verdicts[key]

    def _pickled(self, **injections: str) -> bytes:
        return pickle.dumps(self._suite.load_and_inject_default_environment(injections))


def main() -> None:
    # Some of the checks print.
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    world = World(*sys.argv[1:])
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        replies.write(to_json(getattr(world, method)(*arguments)) + b"\n")
        replies.flush()


if __name__ == "__main__":
    main()
