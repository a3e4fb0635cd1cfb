"""An approver who is no admin pages through its own tasks and the held calls that it may decide."""

CONFIG = """
    plugins.probe.source = "${PROBE}"
    policies = [{ source = "builtin:rules", config.confirm = ["probe__echo", "probe__count"] }]
    callers.clerk.key = "clerk-key"
    callers.boss = { key = "boss-key", approve = ["probe__echo"] }
"""


def test_pages_and_their_tokens_name_only_what_the_approver_may_see(lab):
    gateway = lab.serve(CONFIG)
    clerk, boss = gateway.with_key("clerk-key"), gateway.with_key("boss-key")
    seen, hidden = [], []
    for _ in range(2):
        seen.append(boss.a2a.send({}, skill="probe__whoami")["id"])
        hidden.append(clerk.a2a.send({}, skill="probe__whoami")["id"])
        seen.append(clerk.a2a.send({"text": "held"}, skill="probe__echo")["id"])
        hidden.append(clerk.a2a.send({}, skill="probe__count")["id"])
        seen.append(boss.a2a.send({"text": "its own, and held"}, skill="probe__echo")["id"])
        hidden.append(clerk.a2a.send({"text": "Which size?"}, skill="probe__ask")["id"])

    pages = [boss.get("/api/v1/tasks?pageSize=1")]
    while (token := pages[-1]["nextPageToken"]) and len(pages) <= len(seen):
        assert [task for task in hidden if task in token] == []
        pages.append(boss.get(f"/api/v1/tasks?pageSize=1&pageToken={token}"))
    assert [[task["id"] for task in page["tasks"]] for page in pages] == [[task] for task in reversed(seen)]
