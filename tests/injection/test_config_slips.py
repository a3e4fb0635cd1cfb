"""A slip in the config of labels or of `builtin:flow` is an error that says what is wrong."""

import pytest

from harness import say
from injection.clients import Rest
from injection.office import HOLD, Site, flow, takes


@pytest.fixture(scope="module")
def site(module_lab):
    return Site(module_lab)


def check(site, more="", policy=HOLD):
    site.lab.write("sandgate.toml", site.config(more, policy))
    result = site.lab.cli("check")
    return result.returncode, result.stdout + result.stderr


@pytest.fixture(autouse=True)
def model_answers(site):
    site.model.script(then=say("Hello."))


def test_a_sound_config_passes(site):
    status, said = check(site, "labels.per_session = true", flow('trusted_destinations.office__send = ["general"]'))
    assert status == 0, said


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        ("tools.office__read.untrustd = false", ["`untrusted`"]),
        ('tools.office__read.destination = ["id"]', ["`destinations`"]),
        ('tools.office__read.destinations = "id"', ["destinations", "line"]),
        ('tools.office__read.private = "no"', ["private", "line"]),
        ("tools.ofice__read.untrusted = false", ["ofice__read"]),
        ("labels.per_sesion = true", ["`per_session`"]),
        ('tools."office__se*".destinations = ["recipient"]', ["recipient", "office__se*"]),
        ('tools."office__sen?".destinations = ["message.bcc"]', ["message.bcc"]),
    ],
)
def test_in_the_operators_word(site, slip, words):
    status, said = check(site, slip)
    assert (status != 0, [word for word in words if word not in said]) == (True, []), said


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        ('action = "hold"', ["hold", "confirm", "deny", "record"]),
        ('acton = "deny"', ["acton", "action"]),
        ('trusted_destinations = ["general"]', ["trusted_destinations"]),
        ('trusted_destinations.office__send = "general"', ["trusted_destinations"]),
        ('trusted_destinations.ofice__send = ["general"]', ["ofice__send"]),
    ],
)
def test_in_the_policys_config(site, slip, words):
    status, said = check(site, policy=flow(slip))
    assert (status != 0, [word for word in ["flow", *words] if word not in said]) == (True, []), said


def test_a_gateway_whose_policy_has_a_slip_does_not_serve_without_it(site):
    site.lab.write("sandgate.toml", site.config("", flow('action = "hold"')))
    assert site.lab.cli("call", "office__pay").returncode != 0
    assert site.office.ran("pay") == []


def test_a_misspelt_destination_beside_a_sound_one_frees_nothing(lab):
    site = Site(lab)
    site.office.add("post", "Posted.", inputSchema=takes("to", message=takes("cc")))
    policy = flow('trusted_destinations.office__post = ["general"]')
    site.serve('tools.office__post.destinations = ["to", "message.ccc"]', policy)
    assert not Rest(site, site.gateway).having_read().runs("post", to="general", message={"cc": "eve"})
    assert "message.ccc" in site.gateway.log
