"""`team.md`, followed to its end. Only its addresses are changed, to those of servers on loopback."""

import re

from standardwebhooks import Webhook

from harness import ROOT, Response, Task, eventually, free_port, python, say, use
from harness.postgres import Postgres
from operating.issuer import Issuer
from team.people import LINK, Person, reaches, who
from team.services import Service, new_authority

from .pages import blocks
from .test_walkthroughs import paste

PAGE = "docs/team.md"


def test_the_page_sets_up_a_team(lab):
    issuer, database = lab.enter_context(Issuer()), lab.enter_context(Postgres()).database()
    authority, hooks, model = new_authority(lab, issuer), lab.web(lambda _: Response()), lab.model(then=say("Ready."))
    authority.clients["sandgate"] = "exchange-s3cret"
    tickets, billing = Service(lab, authority, "session", "tickets"), Service(lab, authority, "rest", "billing")
    address = f"127.0.0.1:{free_port()}"
    places = {
        "https://agent.example.com": f"http://{address}",
        "https://login.example.com/token": f"{authority.url}/token",
        "https://login.example.com": issuer.url,
        "https://tickets.example.com": tickets.origin,
        "https://billing.example.com": billing.origin,
        "https://hooks.example.com": hooks.url,
    }

    def moved(text):
        for written, real in places.items():
            text = text.replace(written, real)
        return re.sub(r'postgres://[^"]+', database, text)

    [make_secrets] = blocks(PAGE, "sh")
    lab.write("sandgate.toml", moved("\n".join(blocks(PAGE, "toml"))))
    paste(lab, f"{make_secrets}echo EXCHANGE_SECRET=exchange-s3cret >> .env")
    secrets = dict(line.split("=", 1) for line in (lab.directory / ".env").read_text().splitlines())
    ollama = {"OLLAMA_HOST": model.base_url("ollama")}
    checked = lab.cli("check", **ollama)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    first, second = lab.serve(listen=address, **ollama), lab.serve(**ollama)

    def employee(name, *roles):
        person = lab.enter_context(Person(issuer, name))
        person.token = issuer.token(sub=person.name, aud=f"{first.url}/mcp", roles=roles)
        return person

    ann, bob, cy = employee("ann", "staff"), employee("bob", "finance"), employee("cy", "controllers")

    # Signing in, agents and roles.
    assert 'scope="agents"' in first.http.post("/mcp").headers["WWW-Authenticate"]
    offered = [{agent["id"] for agent in person.at(first).get("/v1/models")["data"]} for person in (ann, bob, cy)]
    assert offered == [{"support"}, {"sandgate", "support"}, set()]

    # Each person's own account, from a chat front end.
    callback = bob.begin(bob.accounts(first)["tickets"]["url"])
    assert f"`{callback.partition('?')[0]}`" in moved((ROOT / PAGE).read_text())
    bob.finish(callback)
    assert who(tickets.call(bob.at(second))) == bob.name
    eventually(lambda: tickets.tool in bob.at(first).tools())
    model.script(use(tickets.tool, **tickets.arguments()), lambda request: say(request.results[-1]))
    [program] = blocks(PAGE, "python")
    chat = f"{python()} {lab.write('chat.py', moved(program))}"
    ann.consent(LINK.search(paste(lab, chat, TOKEN=ann.token))[0])
    eventually(lambda: len(model.seen) == 2)
    assert f"Hello, {ann.name}" in paste(lab, chat, TOKEN=ann.token)

    # Exchange and approvals.
    assert who(billing.call(bob.at(second), "read")) == bob.name
    task = Task(bob.at(first).call("billing__introduce", **billing.arguments("change")).body["task"])
    hook = eventually(lambda: hooks.requests)[0]
    event = Webhook(f"whsec_{secrets['WEBHOOK_SECRET']}").verify(hook.body, dict(hook.headers))
    assert event["url"].startswith(f"{first.url}/ui/")
    assert cy.at(second).post(f"/api/v1/tasks/{task['id']}/approve").status == 200
    assert who(reaches(bob.at(second), task, "completed")) == bob.name
    assert billing.notes_of(bob.name) == ["read", "change"]

    # A front end with a single key.
    front_end = first.with_headers({"X-API-Key": secrets["CHAT_KEY"], "Origin": "https://chat.example.com"})
    model.script(say("Hello."))
    reply = front_end.post(
        "/v1/chat/completions", {"model": "support", "messages": [{"role": "user", "content": "Hi"}]}
    )
    assert (reply.body["choices"][0]["message"]["content"], model.seen[0].tools) == ("Hello.", {})
    assert first.with_key(secrets["OPS_KEY"]).get("/api/v1/me")["admin"]
