"""The manual's pages, as a Markdown parser reads them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from harness import ROOT

PATTERNS = ("*.md", "docs/*.md", "examples/*/README.md", "guest-examples/README.md")
PAGES = sorted(str(page.relative_to(ROOT)) for pattern in PATTERNS for page in ROOT.glob(pattern))


class Row(NamedTuple):
    """A row of a table: the heading that it is under, and the Markdown of its cells by their columns' titles."""

    heading: str
    cells: dict[str, str]


def tokens(page: str | Path) -> list[Token]:
    return MarkdownIt().enable("table").parse((ROOT / page).read_text())


def blocks(page: str, language: str) -> list[str]:
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def spans(page: str) -> list[Token]:
    """Each link, image and piece of code in the running text."""
    return [span for token in tokens(page) for span in token.children or []]


def code(markdown: str) -> list[str]:
    return re.findall(r"`([^`]+)`", markdown)


def anchors(page: Path) -> set[str]:
    """The fragments that GitHub gives the headings."""
    parsed = tokens(page)
    titles = [parsed[place + 1].content for place, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def rows(page: str) -> Iterator[Row]:
    parsed, heading, titles, cells = tokens(page), "", [], []
    for place, token in enumerate(parsed):
        match token.type:
            case "heading_open":
                heading = parsed[place + 1].content
            case "table_open":
                titles = []
            case "th_open":
                titles.append(parsed[place + 1].content)
            case "td_open":
                cells.append(parsed[place + 1].content)
            case "tr_close" if cells:
                yield Row(heading, dict(zip(titles, cells, strict=True)))
                cells = []
