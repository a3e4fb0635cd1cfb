"""Splits a docstring into a description and what it says of each parameter."""

import inspect
import re

_SECTION = re.compile(r"^(?:Args|Arguments|Parameters|Attributes):\n((?:[ \t]+.*\n|\n)+)", re.MULTILINE)
_GOOGLE_ENTRY = re.compile(r"^([ \t]+)(\w+)(?: \(.*?\))?:(.*\n(?:\1[ \t]+.*\n)*)", re.MULTILINE)
_SPHINX_ENTRY = re.compile(r"^:param (?:[^:\n]+ )?(\w+):(.*\n(?:[ \t]+.*\n)*)", re.MULTILINE)


def split(docstring: str | None) -> tuple[str, dict[str, str]]:
    """Understands Google's `Args:` section and Sphinx's `:param name:`."""
    text = inspect.cleandoc(docstring or "") + "\n"
    entries = _SPHINX_ENTRY.findall(text)
    for section in _SECTION.findall(text):
        entries += [(name, words) for _indent, name, words in _GOOGLE_ENTRY.findall(section)]
    description = _SECTION.sub("", _SPHINX_ENTRY.sub("", text)).strip()
    return description, {name: " ".join(words.split()) for name, words in entries}
