"""The examples of `plugins.md` that are whole files. `tests/plugins/test_tutorial.py` runs its `sh` blocks."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

from harness import NODE_BIN, Response

from .pages import blocks
from .test_walkthroughs import installed, paste

PAGE = "docs/plugins.md"
WEATHER, WEATHER_TEST, BUDGET = blocks(PAGE, "js")
WEATHER_MANIFEST, BUDGET_CONFIG = blocks(PAGE, "toml")


def test_the_weather_script_passes_its_test_and_sends_a_key_that_it_never_sees(lab):
    api, path = lab.web(lambda request: Response({"sky": "clear"})), installed(lab)
    start, run = (re.sub(r"(?m)^\$ ", "", commands) for commands in blocks(PAGE, "console"))
    paste(lab, start, PATH=path)
    for file, text in {"plugin.js": WEATHER, "plugin.toml": WEATHER_MANIFEST, "plugin.test.js": WEATHER_TEST}.items():
        lab.write(f"weather/{file}", text.replace("https://api.example.com", api.url))

    # Node.js 20 needs jco, which the page gets with `npm install`.
    printed = paste(lab, f"cd weather\n{run}", PATH=f"{path}{os.pathsep}{NODE_BIN}")

    assert " pass 2\n" in printed
    assert "clear" in printed
    [request] = api.requests
    assert (request.path, request.headers["Authorization"]) == ("/forecast?city=Oslo", "Bearer your-token")


def bank(lab):
    lab.write("budget.js", BUDGET)
    lab.write("bank.js", '/** @param {number} amount */\nexport const pay = (amount) => "Paid.";')
    return lab.serve(f'store = "sqlite:sandgate.db"\n{BUDGET_CONFIG}')


def test_the_budget_is_remembered_across_a_restart(lab):
    gateway = bank(lab)
    assert gateway.call("bank__pay", amount=60).text == "Paid."
    gateway.stop()

    gateway = bank(lab)
    assert gateway.call("bank__pay", amount=60).failed("denied", "budget of 100")
    assert gateway.call("bank__pay", amount=-60).failed("denied", "not negative")
    assert gateway.call("bank__pay", amount=40).text == "Paid."
    assert gateway.call("bank__pay", amount=1).failed("denied", "budget of 100")


def test_concurrent_calls_cannot_overspend_the_budget(lab):
    gateway = bank(lab)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: gateway.call("bank__pay", amount=30), range(8)))
    assert sum("Paid." in str(reply.body) for reply in replies) == 3
