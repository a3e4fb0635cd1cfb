"""The REST API does what `/openapi.json` says."""

import json

from harness import python, say, use

CONFIG = """
    store = "memory"
    plugins.calc.source = "builtin:calc"
    plugins.probe.source = "${PROBE}"
    upstreams.peer.a2a = "${PEER}"
    callers.root = { key = "root-key", admin = true }
    approvals.allow_self = true
    policies = [{ source = "builtin:rules", config.confirm = ["probe__count"] }]
"""
SETTINGS = """
[[operations]]
include-operation-id = "send_message"
parameters."path.name" = "peer"

# The probe's tools would fail on purpose.
[[operations]]
include-operation-id = "call_tool"
parameters."path.name" = "calc__evaluate"

# No schema can say which page tokens were given out, what a tool takes, which context a task is in, or which of two
# days comes first.
[[operations]]
include-operation-id = ["list_tasks", "call_tool", "chat", "get_usage"]
checks.positive_data_acceptance.expected-statuses = ["2xx", "400", "404", "409"]
"""


def test_schemathesis_finds_no_fault(lab):
    model = lab.model(use("calc__evaluate", expression="1") + use("probe__kv", op="get", key="k"), say("Done."))
    peer = lab.serve(None, "--config", lab.write("peer.toml", 'store = "memory"\nagent.model = "mock:mock"'))
    gateway = lab.serve(model.config("ollama") + CONFIG, PEER=peer.url)
    root = gateway.with_key("root-key")
    # Real tasks, so that the answers that it checks are not all "not found".
    tasks = {
        "list_steps": root.a2a.send("Go"),
        "get_task": root.a2a.send({}, skill="probe__count"),
        "answer_task": root.a2a.send("Which?", skill="probe__ask"),
        **{name: root.a2a.send({}, skill="probe__count") for name in ("approve_task", "reject_task", "cancel_task")},
    }
    settings = [
        f'[[operations]]\ninclude-operation-id = "{name}"\nparameters."path.id" = {json.dumps(task["id"])}\n'
        for name, task in tasks.items()
    ]
    lab.write("schemathesis.toml", "".join(settings) + SETTINGS)
    result = lab.run(
        [
            *(python("schemathesis").with_name("schemathesis"), "run", f"{gateway.url}/openapi.json"),
            *("--url", gateway.url, "--header", "Authorization: Bearer root-key", "--checks", "all"),
            *("--seed", 7, "--max-examples", 5, "--generation-database", "none", "--no-color"),
            *("--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"),
            # This stream never ends.
            *("--exclude-operation-id", "follow_notifications"),
        ]
    )
    assert result.returncode == 0, result.stdout + result.stderr
