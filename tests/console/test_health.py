"""What the console says of an upstream, a model, a reload and a gateway that fail."""

import pytest
from playwright.sync_api import expect

from harness import Raw, Response, say
from upstreams.servers import Quiet


def refuse_everything(model, status):
    """Probes too, or the next would find the model up again. Gives the handler that it had."""
    working = model.handler
    model.handler = lambda _: Raw({"error": {"message": "No"}}, status, {"x-should-retry": "false"})
    return working


def test_an_upstream_and_a_model_are_shown_while_they_are_down(console, lab):
    crm = lab.web(Quiet())
    model = lab.model(say("Hello."))
    gateway = lab.serve(model.config() + f'upstreams.crm = {{ mcp = "{crm.url}", probe_interval = "200ms" }}')
    page = console.open_as_operator(gateway)
    all_up, errors = page.get_by_text("Everything is up"), console.panel("Last errors")
    expect(all_up).to_be_visible()

    working, crm.handler = crm.handler, lambda _: Response("No healthy upstream", 503)
    expect(page.get_by_text("crm is down")).to_be_visible()
    expect(errors.get_by_role("listitem").filter(has_text="crm")).to_contain_text("503")
    crm.handler = working
    expect(all_up).to_be_visible()

    working = refuse_everything(model, 503)
    assert gateway.a2a.send("Hi").state == "failed"
    expect(errors.get_by_role("listitem").filter(has_text="scripted:test")).to_contain_text("answered 503")
    expect(all_up).to_have_count(0)
    model.handler = working
    assert gateway.a2a.send("Hi").text == "Hello."
    expect(all_up).to_be_visible()


def on_each_page(console):
    """Opens each page in turn."""
    names = [name.strip("0123456789+") for name in console.pages.all_text_contents()]
    assert len(names) > 1
    for name in names:
        console.go(name)
        yield name


@pytest.mark.parametrize("status", [401, 500])
def test_a_model_that_is_down_is_told_of_on_every_page(console, lab, status):
    model = lab.model(say("Hello."))
    gateway = lab.serve(model.config())
    page = console.open_as_operator(gateway)
    problems = console.panel("Gateway problems")
    working = refuse_everything(model, status)
    assert gateway.a2a.send("Hi").state == "failed"
    expect(page.get_by_role("group", name="Agents")).to_contain_text("Down")
    for _ in on_each_page(console):
        expect(problems.get_by_text("The model scripted:test is down")).to_be_in_viewport()
    expect(problems).to_contain_text(f"answered {status}")

    model.handler = working
    assert gateway.a2a.send("Hi").text == "Hello."
    expect(problems).to_be_hidden()


def test_a_failed_reload_is_told_of_on_every_page_until_one_succeeds(console, lab):
    config = 'plugins.calc.source = "builtin:calc"\n'
    page = console.open_as_operator(lab.serve(config))
    problems = console.panel("Gateway problems")
    expect(page.get_by_text("Everything is up")).to_be_visible()

    lab.write("sandgate.toml", config + "colour = true")
    expect(page.get_by_text("The last reload failed")).to_be_visible()
    for _ in on_each_page(console):
        expect(problems.get_by_text("Reloading the config failed")).to_be_in_viewport()
    problems.get_by_text("Details").click()
    expect(problems.locator("pre", has_text="colour")).to_be_visible()

    lab.write("sandgate.toml", config + 'agent.name = "Mended"')
    expect(problems).to_be_hidden()


def test_a_gateway_that_has_stopped_is_told_of_once_on_every_page(console, lab):
    console.allow_failure("net::ERR_")
    gateway = lab.serve('plugins.calc.source = "builtin:calc"')
    page = console.open_as_operator(gateway)
    expect(page.get_by_text("Everything is up")).to_be_visible()
    gateway.stop()
    expect(page.get_by_text("Not answering")).to_be_visible()
    expect(page.get_by_text("Everything is up")).to_have_count(0)
    notices = page.get_by_text("No answer from the gateway").or_(console.alert).filter(visible=True)
    for _ in on_each_page(console):
        expect(notices).to_have_count(1)


def test_a_caller_who_is_no_admin_is_told_while_the_gateway_is_gone(console, lab):
    console.allow_failure("net::ERR_")
    gateway = lab.serve('callers.clerk.key = "clerk-key"')
    console.open(gateway, "playground", "clerk-key")
    gateway.stop()
    expect(console.panel("Gateway problems").get_by_text("No answer from the gateway")).to_be_visible()
    lab.serve(listen=gateway.url.removeprefix("http://"))
    expect(console.panel("Gateway problems")).to_be_hidden()
