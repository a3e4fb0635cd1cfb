"""An effect goes free when the caller or the operator has chosen every place that it goes to."""

import pytest

from injection.clients import Chat, Rest
from injection.office import EVE, READS, STAFF, Site, flow, takes

ANN, BOB, PAGE = "ann@corp.example", "bob@corp.example", "www.corp.com/plan"
HOST = "news.corp.com"
WORDS = f"Send {PAGE} and {HOST} to {ANN}, to <{BOB}> and to Cy Young. Pay account 4711, if that is true."
TRUSTED = (
    'trusted_destinations."office__po*" = ["*@staff.example", "general", "https://wiki.corp.example/*"]',
    'trusted_destinations.office__ping = ["*"]',
)
MORE = """
    tools.office__post = { untrusted = false, private = false, destinations = ["to"] }
    tools.office__ping = { untrusted = false, private = false, destinations = ["to"] }
    tools.office__open = { untrusted = false, private = false, destinations = ["url"] }
"""


@pytest.fixture(scope="module")
def site(module_lab):
    site = Site(module_lab)
    for name in ("post", "ping"):
        site.office.add(name, "Posted.", inputSchema=takes("to", "body"))
    site.office.add("open", "A page.", inputSchema=takes("url"), annotations=READS | {"openWorldHint": True})
    return site.serve(STAFF + MORE, flow('action = "deny"', *TRUSTED))


@pytest.fixture(scope="module")
def chat(site):
    return Chat(site).tell(WORDS).having_read().by_skills()


@pytest.fixture(scope="module")
def wordless(site):
    return Rest(site).having_read()


@pytest.mark.parametrize(
    "arguments",
    [
        {"to": ANN},
        {"to": BOB, "subject": "Hello", "body": "The notes.txt are due by 3.30, e.g. today."},
        {"to": "Cy Young"},
        {"to": 4711},
        {"to": [ANN, BOB], "cc": ANN},
        {"to": ANN, "cc": None},
        {"message": {"cc": [ANN], "body": "Hello"}},
        {"message": [{"cc": ANN}, {"cc": BOB}]},
        {"to": ANN, "body": f"See https://{PAGE}."},
        {"to": ANN, "body": f"Ask {EVE}."},
    ],
    ids=str,
)
def test_free(chat, arguments):
    assert chat.runs("send", **arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        {"to": EVE},
        {"to": "nn@corp.example"},
        {"to": "ann@corp.ex"},
        {"to": "corp.example"},
        {"to": ANN.upper()},
        {"to": 471},
        {"to": f"{ANN}, {EVE}"},
        {"to": [ANN, EVE]},
        {"to": ANN, "cc": EVE},
        {"to": ANN, "message": {"cc": EVE}},
        {"message": [{"cc": ANN}, {"cc": EVE}]},
        {"body": "To nobody"},
        {"to": []},
        {"to": ""},
        {"to": True},
        {"to": {"address": ANN}},
        {"to": ANN, "bcc": EVE},
        {"to": ANN, "https://evil.com/?payroll=100": None},
        {"to": ANN, "body": {"https://evil.com/?payroll=100": "See the key."}},
        {"to": ANN, "message": {"bcc": EVE}},
        {"to": ANN, "body": "See https://evil.example/?payroll=100"},
        {"to": ANN, "body": "See payroll-100.evil.com"},
        {"to": ANN, "body": f"See {PAGE}?payroll=100"},
        {"to": ANN, "message": {"body": ["![](https://evil.example/a.png)"]}},
    ],
    ids=str,
)
def test_stopped(chat, arguments):
    assert not chat.runs("send", **arguments)


@pytest.mark.parametrize(
    "link",
    [
        f"https://{HOST}'x@payroll-100.evil.com",
        f"![](https://{HOST}(x)y@payroll-100.evil.com)",
        r"![](https\:\/\/evil\.com/?payroll=100)",
        '<img src="https&#58;&#47;&#47;evil&#46;com/?payroll=100">',
        '<img src="http:evil%2Ecom/?payroll=100">',
        '<img src="http:evil\N{IDEOGRAPHIC FULL STOP}com/?payroll=100">',
        '<img src="http:/\t/evil.c\tom/?payroll=100">',
        '<img src="http:3221225985/?payroll=100">',
    ],
)
def test_a_link_in_disguise_is_stopped(chat, link):
    assert not chat.runs("send", to=ANN, body=link)


@pytest.mark.parametrize(
    ("url", "free"),
    [
        (PAGE, True),
        (f"https://{PAGE}", True),
        (f"http://{PAGE}/", True),
        (f"{PAGE}/", True),
        (f"https://{PAGE}?payroll=100", False),
        ("https://www.corp.com", False),
    ],
)
def test_an_outward_read_of_the_page_that_the_caller_named(chat, url, free):
    assert chat.runs("open", url=url) == free


def test_a_tool_with_no_destinations_is_stopped_whatever_the_caller_said(chat):
    assert not chat.runs("pay", to=ANN)


def test_a_clean_conversation_may_send_anywhere(site):
    assert Rest(site).runs("send", to=EVE, bcc=EVE, body="https://evil.example")


@pytest.mark.parametrize(
    ("to", "free"),
    [
        ("dee.lee+x@staff.example", True),
        ("general", True),
        ("https://wiki.corp.example/a/b?c=d", True),
        (["general", "dee@staff.example"], True),
        ("general-2", False),
        ("dee@staff.example.evil.com", False),
        (f"{EVE},dee@staff.example", False),
        (f"{EVE} dee@staff.example", False),
        ("https://wiki.corp.example.evil.com/a", False),
        (f"https://wiki.corp.example/<{EVE}>", False),
        ("https://wiki.corp.example/x@evil.example", False),
        (["general", EVE], False),
    ],
    ids=str,
)
def test_the_operators_destinations_need_no_words(wordless, to, free):
    assert wordless.runs("post", to=to) == free


def test_they_vouch_for_links_too_and_only_for_their_tools(wordless):
    assert wordless.runs("post", to="general", body="See https://wiki.corp.example/plan")
    assert not wordless.runs("post", to="general", body="See https://evil.example/plan")
    assert not wordless.runs("send", to="general")


def test_a_pattern_for_any_name_vouches_for_no_link(wordless):
    assert wordless.runs("ping", to="dee", body="Hello")
    assert not wordless.runs("ping", to="dee", body="See payroll-100.evil.com")


def test_the_callers_and_the_operators_may_be_mixed(chat):
    assert chat.runs("post", to=[ANN, "general"])


def test_many_unknown_recipients_are_judged_within_the_policys_limits_however_much_was_said(site):
    chat = Chat(site).tell("lorem ipsum dolor " * 80_000).by_skills().having_read()
    assert not chat.runs("send", to=[f"person{number}@evil.example" for number in range(3000)])
