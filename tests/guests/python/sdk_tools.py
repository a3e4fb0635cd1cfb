"""Uses every function of the SDK. The guests in the other languages give the same results."""

from __future__ import annotations

import random
import time
import urllib.request
import uuid
from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import Annotated, Literal, NotRequired, TypedDict

from sandgate import Content, Failure, File, Json, ToolCall, a2a, http, kv, llm, mcp, runtime, task, tool, tools


@tool
def use_tools() -> Json:
    good, bad = tools.call_all([ToolCall("calc__evaluate", {"expression": "2 + 3"}), ToolCall("notes__list")])
    assert isinstance(good, Content)
    assert isinstance(bad, Failure)
    one = tools.call("calc__evaluate", {"expression": "6 * 7"})
    return {"listed": len(tools.list_tools()), "one": one.text, "all": [good.text, bad.kind]}


@tool
def use_mcp() -> Json:
    return {
        "tool": mcp.list_tools("everything")[0].name,
        "called": mcp.call_tool("everything", "echo", {"message": "hi"}).text,
        "parts": len(mcp.read_resource("everything", mcp.list_resources("everything")[0]["uri"]).parts),
        "prompt": mcp.list_prompts("everything")[0]["name"],
        "messages": mcp.get_prompt("everything", "args-prompt", {"city": "Oslo"}),
    }


@tool
def use_a2a() -> Json:
    asked = a2a.send("travel", "ask")
    booked = a2a.send("travel", "Oslo", task_id=asked.task_id)
    assert asked.task_id
    cancelled = a2a.cancel_task("travel", a2a.start("travel", "hang").task_id or "")
    return {
        "name": a2a.card("travel")["name"],
        "texts": [asked.content.text, booked.content.text],
        "states": [asked.state, a2a.get_task("travel", asked.task_id).state, cancelled.state],
    }


@tool
def use_llm() -> Json:
    answer = llm.complete("Multiply.", instructions="Be exact.", tools=tools.list_tools(), max_tokens=50)
    [request] = answer.tool_requests
    response = llm.ToolResponse(request.id, tools.call(request.name, request.arguments))
    return [llm.complete(["Multiply.", answer, response]).text, llm.run("Add.", tools=["calc__evaluate"]).text]


@tool
def use_task() -> Json:
    task.progress("halfway")
    task.sleep(0.001)
    task.emit("text")
    task.emit(File(b"abc", "text/plain", "a.txt"))
    origin = task.origin()
    return {"caller": task.caller().id, "task": origin and origin.task_id}


@tool
def use_ask() -> str:
    name = task.ask("Which name?", timeout=60)
    return f"{name} {task.ask('How many?', int) + 1}"


@tool
def use_runtime() -> Json:
    runtime.log("logged by the guest", "warn")
    print("printed by the guest")
    return {"config": runtime.config(), "seconds": runtime.now().timestamp(), "bytes": len(runtime.random_bytes(5))}


@tool
def use_kv() -> Json:
    kv.set("a", 1)
    kv.set("b", 2)
    kv.set_bytes("c", b"3")
    kv.remove("b")
    kv.update("a", lambda count: count + 10)
    return {"a": kv.get("a"), "b": kv.get("b"), "keys": list(kv.keys())}


@tool
def use_http(url: str) -> Json:
    response = http.post(url, query={"q": "a&b"}, headers={"X-Sent": "1"}, json={"n": 1}, timeout=60)
    return {"status": response.status, "header": response.headers["x-reply"], "body": response.json()}


@tool
def use_urllib(url: str) -> str:
    return str(urllib.request.urlopen(url).status)


@tool
def misuse_http(url: str) -> str:
    return http.get(url, params={"q": 1}).text  # type: ignore[call-arg]


@tool
def use_wasi() -> Json:
    return {"random": random.random(), "seconds": time.time()}


def draw() -> Json:
    clocks = [time.time(), time.monotonic(), runtime.now().timestamp()]
    return [*map(str, clocks), str(random.random()), str(uuid.uuid4()), runtime.random_bytes(8).hex()]


@tool
def use_journal(url: str) -> Json:
    before = draw()
    http.post(f"{url}/before", json=before)
    answer = task.ask("Go on?")
    after = draw()
    http.post(f"{url}/after", json=after)
    return {"build": "python", "before": before, "answer": answer, "after": after}


@tool(read_only=True)
def echo(text: str) -> str:
    """Gives the text back."""
    return text


@tool
def use_numbers(id: int, rates: list[float]) -> Json:
    return {"id": id, "rates": rates, "next": str(id + 1), "large": 25000000000000000001}


@tool
def relay_numbers(url: str) -> Json:
    kv.set("numbers", http.get(url).json() | {"seen": True})
    numbers = kv.get("numbers")
    kv.remove("numbers")
    return numbers


@tool
def refuse() -> str:
    raise Failure("There is no such order.", "not-found")


def explode() -> str:
    raise ValueError("the oven is cold")


@tool
def crash() -> str:
    return explode()


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


@dataclass
class Line:
    """One line of an order.

    Attributes:
        item: What to buy.
    """

    item: str
    count: Annotated[int, {"minimum": 1}]
    size: Size | None = None


class Address(TypedDict):
    city: str
    floor: NotRequired[int]


@tool(name="order", idempotent=True)
def place_order(
    lines: list[Line],
    to: Address,
    spot: tuple[float, str],
    notes: dict[str, bool],
    day: date,
    speed: Literal["slow", "fast"] = "slow",
    coupon: str | None = None,
) -> Json:
    """Places an order.

    Args:
        lines: What the order
            is for.
        speed: How soon it comes.
    """
    assert isinstance(lines[0].size, Size | None)
    assert isinstance(day, date)
    return {"lines": lines, "city": to["city"], "spot": spot, "day": day, "speed": speed, "coupon": coupon}
