"""Each config that 0.1.0 documents still starts, or the gateway says how to upgrade it. Never edit those in `configs/`.

`native/` has the TOML blocks of that release's pages, as PAGE-N, with its examples and its built-in configs.
`manifests/` has each `plugin.toml`, and `foreign/` has a file of each other system whose format it reads.
"""

import hashlib
import re
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest

RELEASED = Path(__file__).parent / "configs" / "0.1.0"
MANIFESTS = {file.name: file.read_text() for file in sorted(RELEASED.glob("manifests/*"))}
CONFIGS = {file.name: file.read_text() for kind in ("native", "foreign") for file in sorted(RELEASED.glob(f"{kind}/*"))}
# The starter invites its reader to uncomment each table and key.
CONFIGS["starter-uncommented.toml"] = re.sub(r"(?m)^# (?=\[|[\w.]+ = )", "", CONFIGS["starter.toml"])

PROVIDER_URLS = ("OLLAMA_HOST", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
CALC = 'plugins.calc.source = "builtin:calc"\n'
RULE = CALC + 'policies = [{{ source = "builtin:rules", config.rules = [{{ {}, action = "deny" }}] }}]\n'
STAFF = CALC + 'roles.staff.tools = ["calc__*"]\n'
PUBLIC = 'listen = "0.0.0.0:8080"\n'
SHORT, LONG = "too-short", "long-enough-not-to-be-guessed"


class Upgrade(NamedTuple):
    """A config, the words of its upgrade step, and the same config after that step."""

    before: str
    step: str
    after: str


def adding(config, step, lines):
    return Upgrade(config, step, f"{config}\n{lines}")


def replacing(config, step, old, new):
    return Upgrade(config, step, config.replace(old, new))


def lacking_source(name, source):
    upstream = f'[upstreams.{source}]\nmcp = "https://example.com/mcp"'
    return adding(CONFIGS[name], "add that source, or delete the pattern", upstream)


# Those with no file are configs that the release's reference allows, and of which it has no example.
REFUSED = {
    "bundled-1.toml": lacking_source("bundled-1.toml", "github"),
    "operating-1.toml": lacking_source("operating-1.toml", "crm"),
    "security-1.toml": lacking_source("security-1.toml", "files"),
    "a role with no table": adding(
        'roles.staff = {}\ncallers.app = { key = "${KEY}", roles = ["ops"] }', "add [roles.ops]", "[roles.ops]"
    ),
    "a rule for no caller": adding(
        RULE.format('callers = ["bob"]'), "name one of [callers]", 'callers.bob.key = "${KEY}"'
    ),
    "a rule for no role": adding(RULE.format('roles = ["guest"]'), "name one of [roles]", "[roles.guest]"),
    "a short key": replacing(PUBLIC + f'callers.app.key = "{SHORT}"', "openssl rand -hex 16", SHORT, LONG),
    "a short reverse token": replacing(
        PUBLIC + f'allow_anonymous = true\nupstreams.till.reverse.token = "{SHORT}"',
        "openssl rand -hex 16",
        SHORT,
        LONG,
    ),
    "an OAuth client with no secret": adding(
        """
        [plugins.web]
        source = "builtin:fetch"
        allow.http = ["https://example.com"]

        [plugins.web.secrets."https://example.com".oauth]
        token_url = "https://example.com/token"
        client_id = "web"
        """,
        'client_secret = ""',
        'client_secret = ""',
    ),
}

# These start, but a caller that had every tool now has none.
WARNED_OF = {
    "a caller with no tools": adding(
        STAFF + 'callers.app.key = "${KEY}"', 'tools = ["*"]', 'callers.app.tools = ["*"]'
    ),
    "anonymous callers with no tools": adding(
        STAFF + 'allow_anonymous = true\ncallers.app = { key = "${KEY}", roles = ["staff"] }',
        'tools = ["*"]',
        'roles.anonymous.tools = ["*"]',
    ),
}


def check(lab, config, name="sandgate.toml"):
    """Runs `sandgate check`, which starts the gateway, with every host, program and database put out of reach."""
    nowhere = lab.dead_url()
    lab.write(name, re.sub(r'postgres://[^"]+', "memory", re.sub(r"https?://[\w.:-]+", nowhere, config)))
    # Each value will do for a key, a password and a digest alike.
    secrets = {own: hashlib.sha256(own.encode()).hexdigest() for own in re.findall(r"\$\{(?:env:)?(\w+)\}", config)}
    providers = dict.fromkeys(PROVIDER_URLS, nowhere)
    return lab.cli("check", "--config", name, **secrets, **providers, PATH="", SANDGATE_STORE="memory")


def assert_started(result):
    assert result.stdout.startswith("ok"), result.stderr
    failures = re.findall(r"(?m)^FAILED.*", result.stdout)
    assert [line for line in failures if not re.search("cannot reach|was not found|no such file", line)] == []


@pytest.mark.parametrize("name", [name for name in CONFIGS if name not in REFUSED])
def test_a_config_starts_unchanged(lab, name):
    assert_started(check(lab, CONFIGS[name], name))


@pytest.mark.parametrize("manifest", MANIFESTS.values(), ids=MANIFESTS)
def test_a_manifest_is_read_unchanged(lab, manifest):
    lab.write("plugin.toml", manifest)
    lab.write("plugin.js", "export function run() {}")
    result = lab.cli("plugin", "inspect", "plugin.js")
    assert tomllib.loads(manifest)["description"] in result.stdout, result.stderr


@pytest.mark.parametrize("upgrade", REFUSED.values(), ids=REFUSED)
def test_a_refusal_has_the_upgrade_step(lab, upgrade):
    result = check(lab, upgrade.before)
    assert result.returncode == 2, result.stdout
    assert upgrade.step in result.stderr


@pytest.mark.parametrize("upgrade", WARNED_OF.values(), ids=WARNED_OF)
def test_a_warning_has_the_upgrade_step(lab, upgrade):
    result = check(lab, upgrade.before)
    assert_started(result)
    assert upgrade.step in result.stdout + result.stderr


@pytest.mark.parametrize("upgrade", (REFUSED | WARNED_OF).values(), ids=REFUSED | WARNED_OF)
def test_the_upgrade_step_is_enough(lab, upgrade):
    result = check(lab, upgrade.after)
    assert_started(result)
    assert upgrade.step not in result.stdout + result.stderr


def test_a_refused_agent_id_has_the_upgrade_step(lab):
    """The config does not say which ids a front end claims, so only the request's refusal can have the step."""
    gateway = lab.serve(CALC + f'callers.app.key = "{LONG}"')
    front_end = gateway.with_headers({"Authorization": f"Bearer {LONG}", "X-Agent-Id": "ann"})

    reply = front_end.http.post("/api/v1/tools/calc__evaluate", json={"expression": "1"})

    assert reply.status_code == 403
    assert "agent_ids" in reply.text


def test_a_short_key_behind_its_digest_has_the_upgrade_step(lab):
    """A digest does not show how long its key is, so the gateway starts, and refuses the request."""
    digest = hashlib.sha256(SHORT.encode()).hexdigest()
    gateway = lab.serve(f'callers.app.key_sha256 = "{digest}"', listen="0.0.0.0:0")

    reply = gateway.with_key(SHORT).http.get("/api/v1/me")

    assert reply.status_code == 401
    assert "16 characters" in reply.text + gateway.log


def test_a_script_with_no_operators_key_is_told_of_it(lab):
    reply = lab.serve(CONFIGS["default.toml"]).http.get("/api/v1/overview")

    assert reply.status_code in (401, 403)
    assert re.search(r"operator('s |\.)key", reply.text)
