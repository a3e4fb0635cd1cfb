"""Asks through HiveMind's own plugin, as its hub does, in the environment `hivemind_old` or `hivemind_new`.

Each line of stdin is a JSON object, {"config", "session", "utterance"}. The answer to each is a line that starts with
"heard ", then a JSON list of what a listener hears. Other lines are the plugin's log.
"""

import json
import sys
from functools import cache

from hivemind_a2a_agent_plugin import A2AAgentProtocol


@cache
def plugin(config: str) -> A2AAgentProtocol:
    return A2AAgentProtocol(config=json.loads(config))


for request in map(json.loads, sys.stdin):
    chunks = plugin(json.dumps(request["config"])).natural_language_query(
        request["utterance"], "en-us", request["session"]
    )
    print("heard", json.dumps([chunk for chunk in chunks if chunk is not None]), flush=True)
