"""Nothing in `recorded/` is broken. `scripts/record-surface` adds to it; edit it only for a break in the changelog."""

import json

import pytest

from release import readers, surface


@pytest.fixture(scope="module")
def sources(module_lab):
    return readers.sources(module_lab)


@pytest.mark.parametrize("name", ["wit", "commands", "config", "api"])
def test_what_was_released_stands(sources, name):
    released = surface.load(surface.RECORDED / f"{name}.json")
    assert released
    assert surface.breaks(released, readers.read(name, sources[name])) == []


def edited(name, source, old, new):
    """The surface of a real source, with `old` replaced throughout its text or its JSON."""
    text = source if isinstance(source, str) else json.dumps(source)
    assert old in text
    text = text.replace(old, new)
    return readers.read(name, text if isinstance(source, str) else json.loads(text))


@pytest.mark.parametrize(
    ("name", "old", "new", "report"),
    [
        ("wit", "unix-millis: func() -> u64;", "", "no longer has unix-millis"),
        ("wit", "count: u32", "count: u64", "no longer has random-bytes"),
        ("wit", "status: u16,", "status: u16, reason: string,", "no longer has record response"),
        ("wit", "warn, error }", "warn, error, fatal }", "no longer has enum level"),
        ("wit", "interface skill {", "interface skill { stop: func();", "now needs stop"),
        ("wit", "import kv;", "", "no longer has import kv"),
        ("wit", "plugin@0.1.", "plugin@0.2.", "is gone"),
        ("commands", "  login ", "  signin ", "sandgate: no longer takes login"),
        ("commands", "[alias: run]", "", "sandgate: no longer takes run"),
        ("commands", "--allow-kv", "--allow-storage", "plugin run: no longer takes --allow-kv"),
        ("commands", "-y, --yes", "    --yes", "call: no longer takes -y"),
        ("commands", "--grant ", "--grant <WHAT> ", "plugin add: no longer takes --grant"),
        ("commands", "typescript, c", "c", "no longer takes --lang typescript"),
        ("commands", "<TOOL> [JSON]", "<TOOL> <JSON>", "call: now needs argument 2"),
        ("commands", "serve [OPTIONS]", "serve [OPTIONS] --listen <ADDR>", "serve: now needs --listen"),
        ("config", '"max_steps"', '"steps"', "config.agent.max_steps: is gone"),
        ("config", '["string", "number"]', '"string"', "config.tasks.lease: no longer takes number"),
        ("config", '["text", "json"]', '["text"]', 'config.log.format: no longer has the value "json"'),
        ("config", '"maximum": 65535', '"maximum": 255', "now needs maximum 255"),
        ("config", '"default": "127.0.0.1:8080"', '"default": "0.0.0.0:8080"', "config.listen: no longer defaults"),
        ("config", '"Tls": {', '"Tls": {"required": ["cert"], ', "config.tls: now needs the key cert"),
        ("api", '"/api/v1/me"', '"/api/v1/self"', "GET /api/v1/me: is gone"),
        ("api", '"required": false', '"required": true', "now needs query held"),
        ("api", '["tasks", "nextPageToken"]', '["tasks"]', "no longer always has nextPageToken"),
        ("api", '"admin": {"type": "boolean"', '"admin": {"type": "string"', "200.admin: now may be string"),
        ("api", '"required": ["text"]', '"required": ["text", "taskId"]', "now needs the key taskId"),
        ("api", '"202"', '"201"', "no longer has 202"),
    ],
)
def test_a_break_is_reported_and_not_recorded(sources, tmp_path, name, old, new, report):
    file = tmp_path / "record.json"
    surface.record(file, readers.read(name, sources[name]))
    before = file.read_text()
    assert report in "\n".join(surface.record(file, edited(name, sources[name], old, new)))
    assert file.read_text() == before


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("wit", "interface kv {", "interface kv { record use-of { bytes: u64 } usage: func() -> use-of;"),
        ("wit", "world host {", "interface timers { at: func(); } world host { import timers;"),
        ("commands", "\\n  -y, --yes", "\\n      --dry-run  Do nothing\\n  -y, --yes"),
        ("commands", "<TOOL> [JSON]", "[TOOL] [JSON]"),
        ("config", '"max_steps": {', '"mood": {"type": "object", "required": ["name"]}, "max_steps": {'),
        ("config", '"maximum": 65535', '"maximum": 100000'),
        ("api", '"paths": {', '"paths": {"/new": {"get": {"operationId": "new", "responses": {}}}, '),
        ("api", '"admin": {"type"', '"email": {"type": "string"}, "admin": {"type"'),
    ],
)
def test_an_addition_is_recorded(sources, tmp_path, name, old, new):
    file = tmp_path / "record.json"
    surface.record(file, readers.read(name, sources[name]))
    before, today = surface.load(file), edited(name, sources[name], old, new)
    assert surface.record(file, today) == []
    assert surface.load(file) == today != before
