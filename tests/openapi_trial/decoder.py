"""Checks that a request holds the values that were sent, each where the description puts it, and nothing else."""

import email.policy
import re
from email.message import EmailMessage
from email.parser import BytesParser
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import yaml

from harness import Request

from .calls import Call
from .credentials import place_of, secrets_for, spelling
from .description import VARIABLE, Operation
from .documents import Json, parse
from .media import FORM, JSON_PATCH, MULTIPART, Upload, declared_as, essence, is_json
from .styles import Pairs, Wrong, equal, from_text, is_json_of, spells

# The path of `base_url`.
BASE = "/base/v9"


def path_variables(request: Request, operation: Operation) -> dict[str, str]:
    """Still escaped."""
    bases = [BASE]
    if operation.server is not None:
        own = urlsplit(operation.server).path.rstrip("/")
        bases = [own, BASE + own, BASE]
    template = re.split("[?#]", operation.path)[0]
    pieces = VARIABLE.split(template)
    pattern = "([^/]+)".join(re.escape(quote(piece, safe="/%!$&'()*+,;=:@[]|")) for piece in pieces[::2])
    path = request.path.partition("?")[0]
    for base in bases:
        if found := re.fullmatch(re.escape(base) + pattern, path):
            return dict(zip(pieces[1::2], found.groups(), strict=True))
    raise Wrong(f"the path {path} is not {bases[0]}{template}")


def query_of(request: Request) -> list[tuple[str, str]]:
    return parse_qsl(request.path.partition("?")[2], keep_blank_values=True)


def cookies_of(request: Request) -> list[tuple[str, str]]:
    crumbs = [crumb.partition("=") for crumb in re.split("; |&", request.headers.get("Cookie", "")) if crumb]
    return [(unquote(name), unquote(value)) for name, _, value in crumbs]


def expect(fits: bool, name: str, sent: Any, arrived: Any) -> None:
    if not fits:
        raise Wrong(f"{name} was {sent!r:.150}, but {'nothing' if arrived is None else repr(arrived):.150} arrived")


def check(request: Request, operation: Operation, call: Call, schemes: dict[str, Json]) -> None:
    expect(request.method == operation.method, "the method", operation.method, request.method)
    variables = path_variables(request, operation)
    pools = {"query": Pairs(query_of(request)), "cookie": Pairs(cookies_of(request))}
    check_secrets(request, operation, schemes, pools)
    for name, value in parse_qsl(urlsplit(operation.path).query, keep_blank_values=True):
        if ("query", name) not in call.parameters and not VARIABLE.search(value):
            expect((arrived := pools["query"].one(name)) == value, f"the path's own {name}", value, arrived)

    # An exploded object goes first, since it leaves the pairs that are not its own.
    for parameter in sorted(operation.parameters, key=lambda it: not is_object(call, it)):
        place, name, style, explode = (parameter[key] for key in ("in", "name", "style", "explode"))
        if (place, name) not in call.parameters:
            if place == "header" and name in request.headers and name.lower() != "user-agent":
                raise Wrong(f"the header {name} arrived, but was not sent")
            continue
        sent = call.parameters[place, name]
        shape = "" if parameter["mediaType"] else sent
        if place in pools:
            arrived = pools[place].styled(name, style, explode, shape)
        else:
            text = variables.get(name) if place == "path" else request.headers[name]
            arrived = text and from_text(text, name, style, explode, shape, unquote if place == "path" else str)
        fits = is_json_of if is_json(parameter["mediaType"] or "") else spells
        expect(fits(sent, arrived), f"the {place} parameter {name}", sent, arrived)
    for place, pool in pools.items():
        expect_empty(pool, place)
    check_body(request, operation, call)


def is_object(call: Call, parameter: Json) -> bool:
    return isinstance(call.parameters.get((parameter["in"], parameter["name"])), dict)


def expect_empty(pool: Pairs, place: str) -> None:
    if pool.left:
        raise Wrong(f"the {place} has {pool.left!r:.150}, which was not sent")


def check_secrets(request: Request, operation: Operation, schemes: dict[str, Json], pools: dict[str, Pairs]) -> None:
    secrets, arrived = secrets_for(schemes), set()
    for name, secret in secrets.items():
        (place, key), spelt = place_of(schemes[name]), spelling(schemes[name], secret)
        if place == "header" and request.headers.get_all(key) == [spelt]:
            arrived.add(name)
        elif place in pools and (key, spelt) in pools[place].left:
            pools[place].left.remove((key, spelt))
            arrived.add(name)
    possible = [set(requirement) for requirement in operation.security if set(requirement) <= set(secrets)]
    if possible and not any(requirement <= arrived for requirement in possible):
        raise Wrong(f"the secret of {' or '.join('+'.join(sorted(names)) for names in possible)} did not arrive")


def check_body(request: Request, operation: Operation, call: Call) -> None:
    sent, stated = call.body, request.headers.get("Content-Type", "")
    if call.media_type is None:
        return expect(not request.body, "the body", None, request.body)
    # With its fields as arguments, an empty object cannot be told from no body. An empty form is no bytes anyway.
    if sent == {} and not request.body and (not operation.needs_body or essence(stated) == FORM):
        return None
    declared, media_type = declared_as(stated, list(operation.content)), essence(stated)
    if not stated or "*" in media_type or declared is None:
        raise Wrong(f"the body's type is {stated!r}, not one of {', '.join(operation.content)}")
    if media_type == JSON_PATCH and not isinstance(sent, list):
        raise Wrong("what is not a list went as a JSON Patch")
    if isinstance(sent, Upload):
        return expect(request.body == sent.content, "the body", sent.content, request.body)
    if media_type in (FORM, MULTIPART) and isinstance(sent, dict):
        pairs = parts_of(request) if media_type == MULTIPART else parse_qsl(request.body.decode(), True)
        return check_form(Pairs(pairs), sent, operation.content[declared]["encoding"])
    text = request.body.decode(request.headers.get_content_charset("utf-8"), "replace")
    if is_json(media_type):
        return expect(is_json_of(sent, text), "the body", sent, text)
    return expect(text == sent or ("yaml" in media_type and is_yaml_of(sent, text)), "the body", sent, text)


def is_yaml_of(sent: Any, text: str) -> bool:
    try:
        return equal(sent, parse(text))
    except yaml.YAMLError:
        return False


def check_form(pairs: Pairs, sent: Json, encoding: Json) -> None:
    """A style that is stated for a multipart field holds, as in 3.1. Those in 3.0 state them too, and mean it."""
    for name, value in sorted(sent.items(), key=lambda field: not isinstance(field[1], dict)):
        how = encoding.get(name, {})
        if {"style", "explode", "allowReserved"} & set(how):
            style = how.get("style", "form")
            arrived = pairs.styled(name, style, how.get("explode", style == "form"), value)
            fits = spells(value, arrived)
        elif is_json(how.get("contentType", "").partition(",")[0]) and not isinstance(value, Upload):
            arrived = pairs.one(name)
            fits = is_json_of(value, arrived) or (isinstance(value, list) and spells(value, listed(arrived)))
        elif isinstance(value, list):
            arrived = pairs.take(name)
            # Editions of 3.0 differ on whether a list of objects is one field, or one for each object.
            is_complex = any(isinstance(item, dict | list) for item in value)
            fits = spells(value, arrived) or (is_complex and len(arrived) == 1 and is_json_of(value, arrived[0]))
        else:
            arrived = pairs.one(name)
            fits = spells(value, arrived)
        expect(fits, f"the field {name}", value, arrived)
    expect_empty(pairs, "form")


def listed(arrived: Any) -> list[Any]:
    return arrived if isinstance(arrived, list) else [arrived]


def parts_of(request: Request) -> list[tuple[str, str]]:
    """A part with a file name is an `Upload`."""
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    message = BytesParser(EmailMessage, policy=email.policy.HTTP).parsebytes(head + request.body)
    if message.defects:
        raise Wrong(f"the multipart body is malformed: {message.defects!r}")
    parts = []
    for part in message.iter_parts():
        name, content = part.get_param("name", header="Content-Disposition"), part.get_payload(decode=True)
        if not isinstance(name, str) or not isinstance(content, bytes):
            raise Wrong("a part has no name")
        is_file = part.get_filename() is not None
        parts.append((name, Upload(content.decode("latin-1")) if is_file else content.decode(errors="replace")))
    return parts
