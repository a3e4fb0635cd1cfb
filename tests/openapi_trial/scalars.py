"""Strings and numbers that fit a schema's bounds, formats and patterns."""

import base64
import math
import random
import re
import string
import uuid
from typing import Any

from rstr.xeger import Xeger

from .documents import Json

# What breaks a request that is not escaped, or is escaped twice.
AWKWARD = ("a b", "a&b=c", "1+1", "50%25", "x/y", "why?#", "é日", 'q"\\', "a;b,c")
FORMATS = {
    "date": "2031-04-{n:02}",
    "date-time": "2031-04-{n:02}T10:20:30+02:00",
    "time": "10:20:{n:02}Z",
    "duration": "P{n}D",
    "email": "ann+{n}@example.com",
    "hostname": "host{n}.example.com",
    "ipv4": "192.0.2.{n}",
    "ipv6": "2001:db8::{n}",
    **dict.fromkeys(("uri", "url", "iri", "uri-reference"), "https://example.com/a?b={n}&c=d"),
}


def said(parts: list[Json], key: str) -> list[Any]:
    return [part[key] for part in parts if key in part]


def is_base64(parts: list[Json]) -> bool:
    return any(name in ("byte", "base64") for name in said(parts, "format") + said(parts, "contentEncoding"))


def text(parts: list[Json], dice: random.Random, awkward: bool) -> str:
    for pattern in said(parts, "pattern"):
        return matching(pattern, said(parts, "example"), dice)
    if is_base64(parts):
        return base64.b64encode(dice.randbytes(7)).decode()
    for name in said(parts, "format"):
        if name == "uuid":
            return str(uuid.UUID(int=dice.getrandbits(128), version=4))
        if name in FORMATS:
            return FORMATS[name].format(n=dice.randint(1, 28))
    word = "".join(dice.choices(string.ascii_lowercase, k=4)) + (dice.choice(AWKWARD) + "z" if awkward else "")
    return word.ljust(max(said(parts, "minLength"), default=0), "x")[: int(min(said(parts, "maxLength"), default=9999))]


def matching(pattern: str, examples: list[Any], dice: random.Random) -> str:
    """A likely match. The caller checks it."""
    examples = [example for example in examples if isinstance(example, str)]
    if examples and dice.random() < 0.5:
        return str(examples[0])
    # Python spells these two in its own way.
    pattern = re.sub(r"\(\?<(?=\w)", "(?P<", re.sub(r"\\p\{\w+\}", r"\\w", pattern))
    try:
        drawn = Xeger(dice).xeger(pattern)
    except (re.error, KeyError, IndexError, ValueError):
        return "word"
    # An unanchored pattern may match the empty string, and `.` or `\s` a character that no header can hold.
    plain = re.sub(r"[^ -~]", dice.choice("a "), drawn)[: dice.choice([8, 20, None])].lstrip()
    return plain + "z" if plain.endswith(" ") else plain or "word"


def number(parts: list[Json], dice: random.Random, whole: bool) -> int | float:
    def bounds(side: str) -> list[float]:
        return [bound for bound in said(parts, side.lower()) + said(parts, f"exclusive{side}") if is_number(bound)]

    low, high = max(bounds("Minimum"), default=-math.inf), min(bounds("Maximum"), default=math.inf)
    low = max(low, min(1, high - 100))
    high = min(high, low + 100)
    step = next(iter(said(parts, "multipleOf")), 1 if whole else 0.25)
    first, last = math.ceil(low / step), math.floor(high / step)
    value = dice.randint(first, last) * step if first <= last else (low + high) / 2
    return int(value) if value == int(value) else float(value)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
