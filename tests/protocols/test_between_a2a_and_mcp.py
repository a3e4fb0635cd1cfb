"""An A2A peer uses an MCP server of either era."""

import json

import pytest

from harness import Task, eventually, say, use
from peers.mcp_hotel import BOOKING, BROCHURE, PAYMENT, PDF, PNG, WAV
from peers.mcp_wire import ERAS, SESSION
from protocols.mcp_clients import open_hotel


@pytest.fixture(scope="module", params=ERAS)
def served(request, module_lab, model):
    hotel, url = open_hotel(module_lab, request.param)
    return hotel, module_lab.serve(model.config() + 'store = "memory"\nupstreams.hotel.mcp = "${HOTEL}"', HOTEL=url)


@pytest.fixture
def peer(gateway):
    return gateway.a2a


def test_each_kind_of_content_is_a_part_that_a2a_knows(peer):
    task = peer.send({}, skill="hotel__brochure")
    files = {part["mediaType"]: part["raw"] for part in task.parts if "raw" in part}
    assert "Welcome." in task.text
    assert "soup" in task.text
    assert files == {"image/png": PNG, "audio/wav": WAV, "application/pdf": PDF}
    assert [(part["url"], part["mediaType"]) for part in task.parts if "url" in part] == [("hotel://map", "image/png")]
    assert [part["data"] for part in task.parts if "data" in part] == [BROCHURE["structuredContent"]]


def test_both_kinds_of_error_fail_the_task(peer):
    assert peer.send({}, skill="hotel__sold_out").failed("failed", "Welcome.")
    assert peer.send({}, skill="hotel__broken").failed("failed", "hotel", "The lift is stuck")


def test_progress_is_a_working_status(peer):
    updates = [
        Task(event["statusUpdate"]) for event in peer.stream({}, skill="hotel__clean") if "statusUpdate" in event
    ]
    steps = [update.status_text for update in updates if update.state == "working" and update.status_text]
    assert steps == ["room 0", "room 1", "room 2"]
    assert updates[-1].state == "completed"


def test_cancelling_the_task_cancels_the_call(peer, hotel):
    task = peer.start({}, skill="hotel__wait")
    (call,) = eventually(lambda: hotel.called("wait"))
    assert peer.cancel(task["id"]).state == "canceled"
    eventually(call.cancelled.is_set)


def test_a_form_is_input_required_and_its_defaults_are_filled(peer):
    task = peer.send({}, skill="hotel__book")
    assert task.state == "input-required"
    assert "For whom?" in task.status_text
    assert task["status"]["message"]["metadata"]["schema"] == BOOKING["params"]["requestedSchema"]
    given = json.loads(peer.send({"guest": "Ann"}, task=task["id"]).text)
    assert given == {"action": "accept", "content": {"guest": "Ann", "nights": 2}}


def test_plain_text_answers_a_form_of_one_field(peer):
    task = peer.send({}, skill="hotel__check_in")
    assert "Which floor, Ann?" in peer.send("Ann", task=task["id"]).status_text
    assert peer.send("3", task=task["id"]).text == "Ann is on floor 3."


def test_a_peer_may_decline(peer):
    task = peer.send({}, skill="hotel__book")
    assert json.loads(peer.send("No.", task=task["id"], metadata={"decline": True}).text) == {"action": "decline"}


def test_a_page_to_visit_is_named_in_the_question(peer):
    task = peer.send({}, skill="hotel__pay")
    assert PAYMENT["url"] in task.status_text
    assert peer.send("Done.", task=task["id"]).text == "accept"


def test_a_cancelled_question_is_not_left_open_at_the_server(peer, hotel):
    task = peer.send({}, skill="hotel__book")
    assert peer.cancel(task["id"]).state == "canceled"
    if hotel.era == SESSION:
        (call,) = hotel.called("book")
        eventually(lambda: call.cancelled.is_set() or call.answers)
    assert peer.send({}, skill="hotel__clean").text == "Clean."


def test_a_question_reaches_the_peer_past_the_model(peer, model):
    model.script(use("hotel__check_in"), lambda request: say(request.results[0]))
    task = peer.send("Check me in")
    assert "Your name?" in task.status_text
    peer.send({"name": "Ann"}, task=task["id"])
    assert peer.send({"floor": 3}, task=task["id"]).text == "Ann is on floor 3."
    assert len(model.seen) == 2


def test_a_plain_rest_call_has_nobody_to_ask(gateway):
    reply = gateway.call("hotel__check_in")
    assert reply.status >= 400
    assert "Your name?" in reply.body["detail"] or "elicitation" in reply.body["detail"]


def test_a_skill_asks_a_peer_for_a_form(lab):
    schema = {"type": "object", "properties": {"seats": {"type": "string"}}}
    peer = lab.serve('plugins.probe.source = "${PROBE}"').a2a
    task = peer.send({"text": "Which seats?", "schema": schema}, skill="probe__ask")
    assert (task.state, task.status_text) == ("input-required", "[probe] Which seats?")
    assert peer.send({"seats": "aisle"}, task=task["id"]).data == {"seats": "aisle"}


def test_the_time_that_a_person_takes_is_not_the_servers(lab):
    hotel, url = open_hotel(lab, SESSION)
    gateway = lab.serve(f'upstreams.hotel = {{ mcp = "{url}", timeout = "2s" }}')
    task = gateway.a2a.send({}, skill="hotel__book")
    assert gateway.call("hotel__wait").failed("timeout", "hotel")
    assert json.loads(gateway.a2a.send({"guest": "Ann"}, task=task["id"]).text)["action"] == "accept"
    eventually(hotel.called("wait")[0].cancelled.is_set)


def test_an_open_elicitation_fails_clearly_after_a_restart(lab):
    hotel, url = open_hotel(lab, SESSION)
    first = lab.serve(f'upstreams.hotel.mcp = "{url}"')
    task = first.a2a.send({}, skill="hotel__book")
    first.process.kill()
    peer = lab.serve().a2a
    eventually(lambda: peer.get(task["id"]).state == "failed")
    assert peer.get(task["id"]).failed("outcome-unknown", "hotel")
    assert len(hotel.called("book")) == 1
