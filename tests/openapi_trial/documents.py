"""The files of a description, and the references between them."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

Json = dict[str, Any]


class Unreadable(Exception):
    """A part of the description cannot be read."""


class Yaml12(yaml.CSafeLoader):
    """YAML 1.2, which OpenAPI asks for: `no`, `12:30` and dates are text, and so is every key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


Yaml12.yaml_implicit_resolvers = {}
for tag, pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?[0-9]+",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}.items():
    Yaml12.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)
Yaml12.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def parse(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return yaml.load(text, Yaml12)


@cache
def load(file: Path) -> Any:
    try:
        return parse(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise Unreadable(f"{file.name} cannot be read: {error}") from error


@dataclass(frozen=True)
class Address:
    file: Path
    pointer: str = ""

    @classmethod
    def of(cls, reference: str, file: Path) -> "Address":
        name, _, pointer = reference.partition("#")
        return cls((file.parent / unquote(name)).resolve() if name else file, unquote(pointer))

    @property
    def name(self) -> str:
        return self.pointer.rpartition("/")[2] or self.file.stem

    def read(self) -> Any:
        value = load(self.file)
        try:
            for step in self.pointer.split("/")[1:]:
                value = value[int(step) if isinstance(value, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError) as error:
            raise Unreadable(f"{self.file.name}#{self.pointer} leads nowhere") from error
        return value


def follow(node: Any, file: Path) -> tuple[Any, Path]:
    """What a node stands for, and the file that its own references start from."""
    seen = set()
    while isinstance(node, dict) and "$ref" in node:
        address = Address.of(node["$ref"], file)
        if address in seen:
            raise Unreadable(f"{node['$ref']} refers to itself")
        seen.add(address)
        node, file = address.read(), address.file
    return node, file
