"""Each link in the manual leads somewhere, and each file that a page names exists."""

import re
from urllib.parse import urlsplit

import pytest

from harness import ROOT

from .pages import PAGES, anchors, spans

SOURCE_PATH = re.compile(r"(adapters|bench|deploy|docs|host|plugins|scripts|sdk|tests|wit)/[\w./-]*")


def addresses(page):
    written = [span.attrs.get("href") or span.attrs.get("src") for span in spans(page)]
    return [address for address in map(urlsplit, filter(None, written)) if not address.scheme]


def resolves(page, address):
    target = (ROOT / page).parent / address.path if address.path else ROOT / page
    return target.exists() and (not address.fragment or address.fragment in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    assert [address.geturl() for address in addresses(page) if not resolves(page, address)] == []


@pytest.mark.parametrize("page", PAGES)
def test_named_files_exist(page):
    named = [span.content for span in spans(page) if span.type == "code_inline" and SOURCE_PATH.fullmatch(span.content)]
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_readme_links_every_page():
    linked = {address.path for address in addresses("README.md")}
    assert {page for page in PAGES if page.startswith("docs/")} - linked == set()
