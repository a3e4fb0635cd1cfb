"""The reference has each config key, command, flag and REST route of the binary, and no others."""

import re

import pytest

from harness import ROOT
from release.readers import read, sources

from .pages import code, rows

# How the schema prints these durations.
SPELLINGS = {'"60s"': '"1m"', '"7d"': '"7days"'}


@pytest.fixture(scope="module")
def surface(module_lab):
    return {name: read(name, source) for name, source in sources(module_lab).items()}


def key_rows():
    """Each row of keys, with the full keys that one of its names stands for under the tables in its heading."""
    for row in rows("docs/configuration.md"):
        tables = [table.strip("[]") for table in code(row.heading)]
        for name in code(row.cells.get("Key", "")):
            is_full = not tables or ("." in name and name.split(".")[0] in tables)
            keys = [name] if is_full else [f"{table}.{name}" for table in tables]
            yield {re.sub(r'NAME|"[A-Z]+"', "*", key) for key in keys}, row.cells


@pytest.fixture(scope="module")
def keys(surface):
    """What the schema says of each key. A translator's table is documented as a plugin's."""
    found = {}
    for subject, facts in surface["config"].items():
        key = subject.removeprefix("config.").replace("[]", "").replace("upstreams.*.translator.", "plugins.*.")
        found.setdefault(key, set()).update(facts)
    return found


def test_every_config_key_has_a_row(keys):
    meanings = {key: cells["Meaning"] for named, cells in key_rows() for key in named}

    def is_documented(key):
        table, _, name = key.rpartition(".")
        return key in meanings or any(re.search(rf"\b{name}\b", each) for each in code(meanings.get(table, "")))

    named = {key.removesuffix(".*") for key in keys} - {"config"}
    leaves = {key for key in named if not any(other.startswith(f"{key}.") for other in named)}
    assert "plugins.*.allow.llm.models" in leaves
    assert sorted(key for key in leaves if not is_documented(key)) == []


def test_every_row_is_a_config_key(keys):
    assert [named for named, _ in key_rows() if not named & keys.keys()] == []


def test_the_defaults_are_the_schemas(keys):
    compared = {}
    for named, cells in key_rows():
        if written := re.fullmatch(r"`([^`]+)`", cells.get("Default", "")):
            facts = {fact for key in named for fact in keys.get(key, []) if fact.startswith("defaults to ")}
            compared |= {(min(named), fact): f"defaults to {SPELLINGS.get(written[1], written[1])}" for fact in facts}
    assert ("agent.max_steps", "defaults to 20") in compared
    assert {key: written for key, written in compared.items() if key[1] != written} == {}


def flags(text):
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text))


def documented_commands(known):
    """Each command in the reference, with its flags. A table of flags names its command in its first title."""
    found = {}
    for row in [*rows("docs/interfaces.md"), *rows("docs/plugin-reference.md")]:
        if row.heading == "Commands":
            title, cell = next(iter(row.cells.items()))
            for usage in code(title) or code(cell):
                command = "sandgate " + re.match(r"(?:[a-z ]|(?<=[a-z])-)*", usage)[0].strip()
                found.setdefault(known.get(command, command), set()).update(flags(cell))
    return found


def test_the_commands_and_their_flags_are_those_of_the_help(surface):
    taken = {command: flags(" ".join(facts)) for command, facts in surface["commands"].items()}
    everywhere = taken.pop("sandgate")
    own = {command: each - everywhere - taken.get(command.rpartition(" ")[0], set()) for command, each in taken.items()}
    # It has nothing of its own to say, beside its subcommands.
    del own["sandgate config"]

    documented = documented_commands({"sandgate run": "sandgate serve"})
    assert {command: each - everywhere for command, each in documented.items()} == own
    introduction = (ROOT / "docs" / "interfaces.md").read_text().partition("|")[0]
    assert flags(introduction) == everywhere


def test_the_rest_routes_and_their_parameters_are_those_of_the_description(surface):
    documented = {}
    for row in rows("docs/interfaces.md"):
        for route in code(row.cells.get("Below `/api/v1`", "")):
            documented[route.partition("[")[0].replace(" /", " /api/v1/")] = " ".join(row.cells.values())

    subjects = [re.sub(r"\{(\w+)\}", lambda name: name[1].upper(), subject) for subject in surface["api"]]
    assert set(documented) == {subject for subject in subjects if re.fullmatch(r"[A-Z]+ \S+", subject)}
    inputs = [found for subject in subjects if (found := re.fullmatch(r"(\S+ \S+) (?:query |body\.)(\w+)", subject))]
    assert inputs
    assert [found[0] for found in inputs if not re.search(rf"\b{found[2]}\b", documented[found[1]])] == []
