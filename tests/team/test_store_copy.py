"""`sandgate store copy` moves a gateway to another database, and its parked tasks go on there."""

import re

from durability.ledger import Ledger
from harness import Task, say
from team.people import reaches, who
from team.services import Service

CONFIG = """
    plugins.notes = { source = "builtin:notes", allow.kv = true }
    policies = [{ source = "builtin:rules", config.confirm = ["ledger__write"] }]
    callers.boss = { key = "boss-key", admin = true }
"""


def test_held_calls_conversations_notes_tokens_and_usage_move_to_postgres(lab, postgres, issuer, authority, ann):
    ledger, service = lab.enter_context(Ledger()), Service(lab, authority, "session")
    model = lab.model(say("First."), say("Second."))
    config = issuer.config() + model.config() + ledger.config() + CONFIG + service.config()
    gateway, url = lab.serve(config), postgres.database()
    hers = ann.at(gateway)
    ann.connect(gateway, service.account)
    hers.call("notes__save", title="milk", text="2 litres")
    hers.a2a.send("One", context="talk")
    held = Task(hers.call("ledger__write", key="held").body["task"])

    refused = lab.cli("store", "copy", url)
    assert (refused.returncode, "a gateway is using it" in refused.stderr) == (1, True), refused.stderr
    gateway.stop()
    copied = lab.cli("store", "copy", url)
    assert copied.returncode == 0, copied.stderr
    assert postgres.password not in refused.stderr + copied.stderr
    again = lab.cli("store", "copy", url)
    assert (again.returncode, "already has data" in again.stderr) == (1, True), again.stderr

    key_file = re.search(r"SANDGATE_STORE_KEY to the text of (.*)\.\n", copied.stderr)[1]
    gateway = lab.serve(f'store = "{url}"\n{config}', SANDGATE_STORE_KEY=(lab.directory / key_file).read_text())
    hers = ann.at(gateway)
    assert hers.get("/api/v1/usage?tool=notes__save")["rows"][0]["calls"] == 1
    assert gateway.with_key("boss-key").post(f"/api/v1/tasks/{held['id']}/approve").status == 200
    assert (reaches(hers, held, "completed").text, ledger.counts()) == ("did held", {"held": 1})
    assert hers.call("notes__read", title="milk").text == "2 litres"
    assert who(service.call(hers)) == ann.name
    hers.a2a.send("Two", context="talk")
    assert [turn[0] for turn in model.seen[-1].turns] == ["user", "assistant", "user"]


def test_a_wrong_url_or_folder_is_named_and_makes_no_store(lab):
    lab.write("sandgate.toml", "")
    for url, words in [("mysql://db", "must be"), ("memory", "must be"), ("sqlite:new.db", "there is no store at")]:
        result = lab.cli("store", "copy", url)
        assert (result.returncode, words in result.stderr) == (2, True), result.stderr
    assert not list(lab.directory.glob("*.db"))
