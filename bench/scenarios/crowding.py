"""The same calls in a gateway that has much else to hold or to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from harness import Lab
from harness.guests import custom_section

from .. import calls, gateways, guests, stored, wrk
from ..calls import COMPLETED, COUNT, PICK, WrongReply
from ..compare import Contender
from ..gateways import TOOL
from ..options import Options
from ..pairing import Pairing
from ..results import Result, Series, Verdict, paired
from ..usage import CORES

PAGE = 50
# Enough for a full page of the list.
FEW_TASKS = 100
# Calls that leave the processor mostly idle, so that their p99 is no queue of their own making.
LIGHT_CONNECTIONS, LIGHT_PAUSE_MS = 4, 4


def catalog(lab: Lab, options: Options) -> Result:
    """calls with 1,000 tools and 100 plugins loaded, beside 10 tools and 1 plugin"""
    component = guests.ten_tools().read_bytes()

    def contenders(count: int) -> tuple[Contender, Contender]:
        names = [f"words{number}" for number in range(count)]
        files = {name: lab.write(f"{name}.wasm", component + custom_section("copy", name.encode())) for name in names}
        gateway = gateways.serve(lab, "".join(gateways.plugin(name, file) for name, file in files.items()))
        if (loaded := len(gateway.tools())) != count * 10:
            raise WrongReply(f"{count} plugins gave {loaded} tools")
        one, each = (calls.rest(gateway.url, f"{PICK}__count_words", picks=picks) for picks in (names[:1], names))
        name = f"{loaded:,} tools"
        return wrk.contender(name, gateway.process, one), wrk.contender(
            f"{name}, each plugin in turn", gateway.process, each
        )

    many = options.size(100, brief=2)
    (small, _), (one, each) = contenders(1), contenders(many)
    pairing, work, beside = Pairing(small), f"{many * 10:,} tools and {many} plugins loaded", "10 tools and 1 plugin"
    pairing.add(one, small, work, beside, 0.9)
    pairing.add(each, small, f"{work}, each called in turn", beside, 0.9)
    return pairing.run(options)


def _store_of(lab: Lab, count: int) -> dict[str, Contender]:
    own = gateways.corner(lab)
    gateways.configure(own, gateways.words())
    gateway = own.serve()
    # Only a caller with a name may list its tasks.
    key = {"Authorization": f"Bearer {gateway.operator_key()}"}

    def as_operator(call: calls.Call) -> calls.Call:
        return replace(call, headers=call.headers | key)

    as_operator(calls.a2a_send(gateway.url, TOOL)).verify()
    gateway.stop()
    ids = stored.multiply(own.directory / "sandgate.db", count)
    gateway = own.serve()

    def read_page(page: Any) -> dict[str, str]:
        is_whole = len(page["tasks"]) == PAGE and page["totalSize"] == count
        return {"state": page["tasks"][-1]["status"]["state"]} if is_whole else {}

    get = calls.a2a(gateway.url, "GetTask", {"id": PICK}, calls.read_task, state=COMPLETED, text=COUNT)
    listing = calls.a2a(gateway.url, "ListTasks", {"pageSize": PAGE}, read_page, state=COMPLETED)
    operations = {
        "get": replace(get, picks=ids),
        "list": listing,
        "send": calls.a2a_send(gateway.url, TOOL),
    }
    return {
        name: wrk.contender(f"{name}, {count:,} tasks", gateway.process, as_operator(call))
        for name, call in operations.items()
    }


def store(lab: Lab, options: Options) -> Result:
    """send, get and list with 1,000,000 stored tasks, beside an empty store"""
    count = options.size(1_000_000, brief=1000)
    full, empty = _store_of(lab, count), _store_of(lab, FEW_TASKS)
    result = Result()
    # One after another, and `send` last, because it fills the empty store.
    for operation in full:
        pairing = Pairing()
        work = f"{count:,} stored tasks: {operation}"
        pairing.add(full[operation], empty[operation], work, f"a store of {FEW_TASKS}", 0.8)
        measured = pairing.run(options)
        result.verdicts += measured.verdicts
        result.series += measured.series
    return result


def spin(lab: Lab, options: Options) -> Result:
    """the p99 of calls while one guest spins on every core"""
    limits = 'plugins.probe.limits = { cpu = "1h", time = "1h" }\n'
    gateway = gateways.serve(lab, gateways.words() + gateways.plugin("probe", guests.probe()) + limits)

    @contextmanager
    def spinning() -> Iterator[None]:
        tasks = [gateway.a2a.start({}, skill="probe__spin")["id"] for _ in range(CORES)]
        yield
        for task in tasks:
            if (state := gateway.a2a.get(task).state) != "working":
                raise WrongReply(f"a guest that should spin through the round is {state}")
            gateway.a2a.cancel(task)

    def extra_p99(busy: Series, idle: Series) -> Verdict:
        extra = paired(busy, idle, lambda our, their: our.p99_ms - their.p99_ms)
        return Verdict(
            "Calls while one guest spins on every core", "the same calls, idle", extra, "under", 10, "ms more at p99"
        )

    idle = wrk.contender("Idle", gateway.process, calls.rest(gateway.url, TOOL), pause_ms=LIGHT_PAUSE_MS)
    pairing = Pairing()
    pairing.judge(replace(idle, name=f"With {CORES} guests spinning", during=spinning), idle, extra_p99)
    return pairing.run(replace(options, connections=LIGHT_CONNECTIONS))
