"""The memory that large A2A messages take."""

import contextlib
import http.client
import json
import random
from concurrent.futures import ThreadPoolExecutor

from harness import Gateway, Lab
from harness.process import PATIENCE

from ... import calls, gateways, usage
from ...calls import ID, Call, WrongReply
from ...gateways import TOOL, pid
from ...options import Options
from ...results import Verdict
from ...usage import KIB, MIB
from .finding import Finding

SKILL = """
    /**
     * Counts the numbers that are above zero.
     * @param {number[]} numbers The numbers.
     * @readOnly
     */
    export function countPositive(numbers) {
      return String(numbers.reduce((count, number) => count + (number > 0), 0));
    }
"""
# One caller gets only a share of what the gateway holds at once. So many get nearly all of it.
CALLERS = 4


def _count_positive(gateway: Gateway, values: list[float]) -> Call:
    fields = {"parts": [{"data": {"numbers": values}}], "metadata": {"skill": "numbers__count_positive"}}
    count = str(sum(value > 0 for value in values))
    return calls.a2a_task(gateway.url, calls.a2a_message("", **fields), count)


def numbers(lab: Lab, options: Options) -> Finding:
    size, chance = options.size(4 * MIB, brief=16 * KIB), random.Random(0)
    # With its comma and half a sign, one of the first kind has 10.5 characters, less a tenth for a last zero.
    kinds: dict[str, list[float]] = {
        "numbers like an embedding's": [round(chance.uniform(-1, 1), 7) for _ in range(int(size / 10.4))],
        "single digits": list(chance.choices(range(10), k=size // 2)),
    }
    config = gateways.plugin("numbers", lab.write("numbers.js", SKILL)) + 'plugins.numbers.limits.cpu = "60s"\n'
    verdicts = []
    for kind, values in kinds.items():
        gateway = gateways.serve(lab, config)
        _count_positive(gateway, values[:10]).verify()
        call, peak = _count_positive(gateway, values), usage.Peak(pid(gateway))
        call.verify()
        work = f"Added memory for a data part of {size / MIB:.2g} MiB of {kind}"
        verdicts.append(Verdict(work, "", [peak.rise() / MIB], "under", 100, "MiB"))
        gateway.stop()
    return Finding(verdicts)


def _is_served(gateway: Gateway, call: Call, body: list[bytes], key: str) -> bool:
    """Or else it is refused, with a time to come back."""
    headers = {"Content-Type": "application/json", "Content-Length": str(sum(map(len, body)))}
    headers |= call.headers | {"Authorization": f"Bearer {key}"}
    with contextlib.closing(http.client.HTTPConnection(gateway.url.removeprefix("http://"), timeout=PATIENCE)) as line:
        try:
            # The gateway may refuse and hang up before it has read everything.
            with contextlib.suppress(ConnectionError):
                line.request("POST", "/", body, headers)
            response = line.getresponse()
            reply = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise WrongReply(f"a large message got no reply: {error!r}") from error
    if response.status in (429, 503) and response.getheader("Retry-After"):
        return False
    with contextlib.suppress(ValueError, LookupError, TypeError):
        if response.status == 200 and call.read(json.loads(reply)) == call.expected:
            return True
    raise WrongReply(f"a large message should give {call.expected}, but gave {response.status} {reply[:500]!r}")


def large_messages(lab: Lab, options: Options) -> Finding:
    count, size = options.size((100, 15 * MIB), brief=(4, 128 * KIB))
    callers = "".join(f'callers.caller{number}.key = "key-{number}"\n' for number in range(CALLERS))
    gateway = gateways.serve(lab, gateways.words() + callers)
    call = calls.a2a_send(gateway.url, TOOL, "letters " * (size // 8), str(size // 8))
    # The senders share the bytes between the ids.
    first, *rest = call.body.encode().split(ID.encode())

    def send(number: int) -> bool:
        own = str(calls.fresh_ids()).encode()
        body = [first, *(piece for shared in rest for piece in (own, shared))]
        return _is_served(gateway, call, body, f"key-{number % CALLERS}")

    peak = usage.Peak(pid(gateway))
    with ThreadPoolExecutor(count) as pool:
        served = sum(pool.map(send, range(count)))
    if not served:
        raise WrongReply(f"all {count} large messages were refused")
    work = f"{count} messages of {size / MIB:.2g} MiB at once"
    verdict = Verdict(f"Memory in all for {work}", "", [peak.top() / (1 << 30)], "under", 1.5, "GiB")
    return Finding([verdict], {work: f"From {CALLERS} callers: {served} served, and {count - served} refused"})
