"""A model is up or down, as a source is."""

import pytest

from harness import Model, Raw, free_port, refuse, say
from upstreams.health import is_up, wait_until_down, wait_until_up

MODEL = ("scripted:test", "models")


def test_a_model_that_refuses_connections_is_down_until_it_listens(lab):
    model, port = lab.model(say("Hello.")), free_port()
    gateway = lab.serve(model.config().replace(model.url, f"http://127.0.0.1:{port}"))
    wait_until_down(gateway, *MODEL)

    lab.web(model.handler, port)
    wait_until_up(gateway, *MODEL)
    assert model.seen == []
    assert gateway.a2a.send("Hi").text == "Hello."


@pytest.mark.parametrize(("status", "message"), [(503, "Overloaded"), (401, f"Incorrect API key: {Model.KEY}")])
def test_a_model_is_down_after_an_outage_or_a_wrong_key_and_up_after_an_answer(lab, status, message):
    model = lab.model(then=Raw({"error": {"message": message}}, status, {"x-should-retry": "false"}))
    gateway = lab.serve(model.config())
    wait_until_up(gateway, *MODEL)

    assert gateway.a2a.send("Hi").state == "failed"
    assert model.KEY not in wait_until_down(gateway, *MODEL)
    model.script(say("Hello."))
    assert gateway.a2a.send("Hi").text == "Hello."
    assert is_up(gateway, *MODEL)


def test_a_model_that_refuses_one_request_is_up(lab):
    gateway = lab.serve(lab.model(then=refuse(400, "That is against the rules")).config())
    assert gateway.a2a.send("Hi").state == "failed"
    assert is_up(gateway, *MODEL)


def test_a_model_is_down_though_its_fallback_answers(lab):
    def only_the_spare(request):
        outage = Raw({"error": {"message": "Overloaded"}}, 503, {"x-should-retry": "false"})
        return say("Hello.") if request.http.json["model"] == "spare" else outage

    gateway = lab.serve(lab.model(then=only_the_spare).config() + 'agent.fallback_model = "scripted:spare"')
    assert gateway.a2a.send("Hi").text == "Hello."
    wait_until_down(gateway, *MODEL)
    assert is_up(gateway, "scripted:spare", "models")
