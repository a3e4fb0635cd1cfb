"""Answers questions from a folder of notes, and fills that folder from MCP servers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from sandgate import Failure, File, llm, mcp, task, tool

LIBRARY = Path("library")
INSTRUCTIONS = "Search the library, then answer from what you found and name the file. Say so if it is not there."


@dataclass
class Passage:
    file: str
    text: str


@tool(read_only=True)
def search(query: str, limit: Annotated[int, {"minimum": 1, "maximum": 20}] = 3) -> dict[str, list[Passage]]:
    """Finds the paragraphs in the library that share the most words with a query.

    Args:
        query: A few keywords.
        limit: How many paragraphs to give at most.
    """
    wanted = words(query)
    scored = [(len(wanted & words(passage.text)), passage) for passage in passages()]
    scored.sort(key=lambda pair: -pair[0])
    return {"passages": [passage for score, passage in scored[:limit] if score]}


@tool(read_only=True)
def ask(question: str) -> str:
    """Answers a question from the library, and names the source."""
    return llm.run(question, instructions=INSTRUCTIONS, tools=["librarian__search"]).text


@tool(idempotent=True)
def collect(upstream: str) -> str:
    """Copies the text resources of an MCP server into the library.

    Args:
        upstream: The server's name in the gateway's config.
    """
    count = 0
    for resource in mcp.list_resources(upstream):
        task.progress(f"Reading {resource['name']}")
        if text := text_of(upstream, resource["uri"]):
            name = re.sub(r"\W+", "-", f"{upstream} {resource['uri']}")[-200:]
            (library() / f"{name}.txt").write_text(text, encoding="utf-8")
            count += 1
    return f"Copied {count} resources from {upstream}."


def text_of(upstream: str, uri: str) -> str:
    content = mcp.read_resource(upstream, uri)
    files = [part for part in content.parts if isinstance(part, File) and part.media_type.startswith("text/")]
    return content.text + "".join(file.source.decode(errors="replace") for file in files if type(file.source) is bytes)


def library() -> Path:
    if not LIBRARY.is_dir():
        raise Failure(f'The librarian needs its folder: grant it `allow.write = ["{LIBRARY}"]`.', "denied")
    return LIBRARY


def passages() -> Iterator[Passage]:
    for path in sorted(library().rglob("*")):
        if path.suffix in (".md", ".txt") and path.is_file():
            for paragraph in re.split(r"\n\s*\n", path.read_text(encoding="utf-8", errors="replace")):
                yield Passage(str(path.relative_to(LIBRARY)), paragraph.strip())


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
