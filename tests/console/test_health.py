"""The Overview tells of an upstream and a model that go down."""

from playwright.sync_api import expect

from harness import Raw, Response, say
from upstreams.health import wait_until_down
from upstreams.servers import Quiet


def test_an_upstream_and_a_model_are_shown_while_they_are_down(console, lab):
    crm = lab.web(Quiet())
    model = lab.model(then=Raw({"error": {"message": "Overloaded"}}, 503, {"x-should-retry": "false"}))
    gateway = lab.serve(model.config() + f'upstreams.crm = {{ mcp = "{crm.url}", probe_interval = "200ms" }}')
    page = console.open_as_operator(gateway)
    all_up, errors = page.get_by_text("Everything is up"), console.panel("Last errors")
    expect(all_up).to_be_visible()

    working, crm.handler = crm.handler, lambda _: Response("No healthy upstream", 503)
    expect(page.get_by_text("crm is down")).to_be_visible()
    expect(errors.get_by_role("listitem").filter(has_text="crm")).to_contain_text("503")
    crm.handler = working
    expect(all_up).to_be_visible()

    assert gateway.a2a.send("Hi").state == "failed"
    reason = wait_until_down(gateway, "scripted:test", "models")
    expect(errors.get_by_role("listitem").filter(has_text="scripted:test")).to_contain_text(reason)
    expect(all_up).to_have_count(0)
    model.script(say("Hello."))
    assert gateway.a2a.send("Hi").text == "Hello."
    expect(all_up).to_be_visible()
