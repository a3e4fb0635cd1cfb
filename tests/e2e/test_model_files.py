"""A peer's files reach the model. Where one cannot, the peer is told."""

import codecs

import pytest

from e2e.workshop import PDF, Chat, attachment
from harness import say
from harness.providers import PROVIDERS, SERVICES
from harness.providers.files import png

MENU = attachment("menu.pdf", "application/pdf", PDF)
PHOTO = attachment("front.png", "image/png", png())
WORDS = "soup: Käse"


@pytest.fixture(scope="module")
def chat(module_lab, model):
    return Chat(module_lab, model.config() + "agent.history_window = 1")


@pytest.mark.parametrize("api", PROVIDERS)
@pytest.mark.parametrize("media_type", ["image/png", "image/jpeg", "IMAGE/PNG; name=front", "application/octet-stream"])
def test_an_image_reaches_the_model_whatever_it_is_called(lab, api, media_type):
    model = lab.model(say("A door."))
    assert Chat(lab, model.config(api)).send("What is this?", PHOTO | {"mediaType": media_type}).text == "A door."
    assert [file.content for file in model.seen[0].files] == [png()]


@pytest.mark.parametrize("api", [api for api in SERVICES if api not in ("ollama", "deepseek")])
def test_a_pdf_reaches_the_model_and_stays_for_the_next_message(lab, api):
    model = lab.model(say("Soup."), say("Yes."))
    chat = Chat(lab, model.config(api))
    assert [chat.send("What is there?", MENU).text, chat.send("Sure?").text] == ["Soup.", "Yes."]
    assert [[file.content for file in request.files] for request in model.seen] == [[PDF], [PDF]]


@pytest.mark.parametrize(
    ("media_type", "content"),
    [
        ("application/yaml", WORDS.encode()),
        ("application/xml", WORDS.encode()),
        ("application/json; charset=utf-8", WORDS.encode()),
        ("application/vnd.api+json", WORDS.encode()),
        ("application/octet-stream", WORDS.encode()),
        ("text/csv; charset=ISO-8859-1", WORDS.encode("latin-1")),
        ('text/plain; charset="utf-16le"', WORDS.encode("utf-16-le")),
        ("text/plain", WORDS.encode("utf-8-sig")),
        ("text/plain", codecs.BOM_UTF16_BE + WORDS.encode("utf-16-be")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_text_file_of_any_media_type_reaches_the_model(chat, model, media_type, content):
    model.script(say("Soup."))
    assert chat.send("What is there?", attachment("menu", media_type, content)).text == "Soup."
    assert WORDS in model.seen[0].texts("user")[-1]
    assert "\N{BYTE ORDER MARK}" not in model.seen[0].told


@pytest.mark.parametrize(
    ("api", "file", "vision"),
    [
        ("ollama", MENU, True),
        ("deepseek", MENU, True),
        ("openai", attachment("all.zip", "application/zip", b"PK\x03\x04\x00\x00\xff\xfe"), True),
        *[(api, PHOTO, False) for api in SERVICES],
        *[(api, attachment("torn.pdf", "application/pdf", PDF[:20]), True) for api in PROVIDERS],
    ],
    ids=lambda value: value["filename"] if isinstance(value, dict) else None,
)
def test_the_peer_and_the_model_are_told_of_a_file_that_the_model_cannot_take(lab, api, file, vision):
    model = lab.model(say("I cannot tell."), say("Hello."), vision=vision)
    chat = Chat(lab, model.config(api))
    answer, *_, note = chat.send("What is this?", file).text.splitlines()
    assert answer == "I cannot tell."
    assert file["filename"] in note
    assert file["filename"] in model.seen[0].told
    assert chat.send("Hello").text == "Hello."
