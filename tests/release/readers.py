"""Reads the WIT, the help, the config's schema and the OpenAPI description into the facts of `surface.py`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from harness import ROOT, Lab

from .surface import Surface

# JSON Schema's keywords that narrow what is taken.
CONSTRAINTS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "pattern", "not")
# A value of a schema with no `type`.
ANY = ["array", "boolean", "null", "number", "object", "string"]

Facts = Iterator[tuple[str, str]]


def sources(lab: Lab) -> dict[str, object]:
    """What each reader takes, by the name of its record."""
    return {
        "wit": "\n".join(file.read_text() for file in sorted((ROOT / "wit").glob("*.wit"))),
        "commands": dict(_help_pages(lab)),
        "config": json.loads(lab.cli("config", "schema").stdout),
        "api": lab.serve().get("/openapi.json"),
    }


def read(name: str, source: object) -> Surface:
    surface = defaultdict(set)
    for subject, fact in {"wit": _wit, "commands": _commands, "config": _config, "api": _api}[name](source):
        surface[subject].add(fact)
    return dict(surface)


def _wit(text: str) -> Facts:
    """Each item is one fact, because no change inside a type or a signature leaves compiled plugins working."""
    text = " ".join(re.sub(r"//.*|@(since|deprecated)\(.*?\)", "", text).split())
    # Wasmtime links any patch version.
    package, series = re.search(r"package ([\w:-]+)@(\d+\.\d+)", text).groups()
    exported = set(re.findall(r"\bexport ([\w-]+);", text))
    for kind, name, body in re.findall(r"\b(interface|world) ([\w-]+) \{((?:[^{}]|\{[^{}]*\})*)\}", text):
        for written in re.findall(r"[^;{}]+(?:\{[^{}]*\}|;)", re.sub(r"\buse [^;]+;", "", body)):
            item = re.sub(r",? ?\}", " }", re.sub(r"\{ ?", "{ ", written.strip(" ;")))
            subject = f"{kind} {package}/{name}@{series}"
            yield subject, f"has {item}"
            if item.startswith("export ") or (name in exported and ": func" in item):
                yield subject, f"needs {item.partition(':')[0]}"


def _help_pages(lab: Lab, *words: str) -> Iterator[tuple[str, str]]:
    result = lab.cli(*words, "--help")
    assert result.returncode == 0, result.stderr
    yield " ".join(["sandgate", *words]), result.stdout
    for name in re.findall(r"(?m)^  (\S+)", result.stdout.partition("\nCommands:\n")[2].partition("\n\n")[0]):
        if name != "help":
            yield from _help_pages(lab, *words, name)


def _commands(pages: dict[str, str]) -> Facts:
    for command, page in pages.items():
        usage = re.search(r"Usage: (.*)", page)[1]
        for flag in re.findall(r"--[\w-]+", usage):
            yield command, f"needs {flag}"
        for place, word in enumerate(re.findall(r"[<\[]\S+", re.sub(r"\[OPTIONS\]|--[\w-]+ <.*?>", "", usage)), 1):
            yield command, f"takes argument {place}: {word.strip('<>[].')}"
            if word.startswith("<"):
                yield command, f"needs argument {place}"
        # An entry is indented by 2, or by 6 if it is a flag with no short form. Its text may go on below it.
        for entry in re.findall(r"(?m)^(?:  |      )(\S.*(?:\n+ {8}.*)*)", page):
            head = re.split(r"\s\s|\n", entry)[0]
            names = re.findall(r"(?:^| )(--?[\w-]+)", head) or [head.strip("<>[].")]
            value = " VALUE" if head.startswith("-") and "<" in head else ""
            for name in names + _listed("alias(?:es)?", entry):
                yield command, f"takes {name}{value}"
            for choice in _listed("possible values", entry) + re.findall(r"(?m)^ +- ([\w-]+)", entry):
                yield command, f"takes {names[-1]} {choice}"


def _listed(label: str, entry: str) -> list[str]:
    return [word.strip() for words in re.findall(rf"\[{label}: ([^\]]*)\]", entry) for word in words.split(",")]


def _config(schema: dict) -> Facts:
    return _schema(schema, schema, "config", is_input=True)


def _api(description: dict) -> Facts:
    for name, scheme in description["components"]["securitySchemes"].items():
        for key in scheme.keys() - {"description"}:
            yield f"security {name}", f"has {key} {scheme[key]}"
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            yield route, f"is {operation['operationId']}"
            for parameter in (_resolved(description, each) for each in operation.get("parameters", [])):
                name = f"{parameter['in']} {parameter['name']}"
                if parameter.get("required"):
                    yield route, f"needs {name}"
                yield from _schema(description, parameter["schema"], f"{route} {name}", is_input=True)
            request = _resolved(description, operation.get("requestBody", {}))
            if request.get("required"):
                yield route, "needs a body"
            for part, body in ({"body": request} | operation["responses"]).items():
                for media_type, content in _resolved(description, body).get("content", {}).items():
                    yield route, f"has {part} as {media_type}"
                    yield from _schema(description, content["schema"], f"{route} {part}", is_input=part == "body")


def _resolved(root: dict, node: dict) -> dict:
    if "$ref" not in node:
        return node
    target = root
    for step in node["$ref"].split("/")[1:]:
        target = target[step]
    return _resolved(root, target) | {key: value for key, value in node.items() if key != "$ref"}


def _schema(root: dict, node: dict, subject: str, *, is_input: bool, within: tuple[str, ...] = ()) -> Facts:
    """What is taken may widen, and what is given may narrow. The branches of a union speak of the same subject."""
    if node.get("$ref") in within:
        return
    within += (node["$ref"],) if "$ref" in node else ()
    node = _resolved(root, node)
    branches = [branch for union in ("anyOf", "oneOf", "allOf") for branch in node.get(union, [])]
    choices = node.get("enum", [node["const"]] if "const" in node else [])
    types = node.get("type", [] if branches or choices else ANY)
    types = [types] if isinstance(types, str) else types

    facts = [f"has the value {json.dumps(choice)}" for choice in choices]
    if is_input:
        facts += [f"takes {kind}" for kind in types + ["integer"] * ("number" in types) if not choices]
        facts += [f"needs {keyword} {json.dumps(node[keyword])}" for keyword in CONSTRAINTS if keyword in node]
        facts += [f"needs the key {key}" for key in node.get("required", [])]
        if node.get("additionalProperties") is False:
            facts.append("needs known keys")
        if node.get("default") is not None and not isinstance(node["default"], dict):
            facts.append(f"defaults to {json.dumps(node['default'])}")
    else:
        facts += [f"may be {kind}" for kind in types]
        facts += [f"always has {key}" for key in node.get("required", [])]
    yield from ((subject, fact) for fact in facts)

    inner = [("", branch) for branch in branches] + [
        ("[]", node.get("items")),
        (".*", node.get("additionalProperties")),
    ]
    for step, child in inner + [(f".{key}", child) for key, child in node.get("properties", {}).items()]:
        if isinstance(child, dict) or (child is True and step != ".*"):
            yield from _schema(root, {} if child is True else child, subject + step, is_input=is_input, within=within)
