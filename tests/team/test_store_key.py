"""Tokens are sealed in the store with one key, and the logins of the released version come along."""

import contextlib
import gzip
import json
import sqlite3
import stat
import time
from dataclasses import dataclass

import pytest

from harness import ROOT, Lab
from harness.postgres import Postgres
from team.people import parked, who
from team.services import Service

KEY = {"SANDGATE_STORE_KEY": "the key of this store"}
OTHER_KEY = {"SANDGATE_STORE_KEY": "the key of another store"}
STORED = ROOT / "tests" / "e2e" / "stored"


@dataclass
class Store:
    """With no `url`, the lab's SQLite file."""

    lab: Lab
    postgres: Postgres | None = None
    url: str | None = None

    @property
    def config(self) -> str:
        return f'store = "{self.url}"\n' if self.url else ""

    def holds(self, secret: str) -> bool:
        if self.url:
            dump = self.postgres.dump(self.url)
            return secret in dump or secret.encode().hex() in dump
        return any(secret.encode() in file.read_bytes() for file in self.lab.directory.glob("sandgate.db*"))

    def restore_login(self, key: str, value: str) -> None:
        """Makes this a store of format 3 with one login in the clear."""
        dump = STORED / ("format-3-postgres.sql.gz" if self.url else "format-3.sql.gz")
        script = gzip.decompress(dump.read_bytes()).decode()
        schema, owner = "public." if self.url else "", "'\x01logins'"
        blob = f"'\\x{value.encode().hex()}'" if self.url else f"X'{value.encode().hex()}'"
        script += f"\nINSERT INTO {schema}kv (plugin, key, value) VALUES ({owner}, '{key}', {blob});"
        script += f"\nINSERT INTO {schema}kv_usage VALUES ({owner}, {len(key) + len(value)});"
        if self.url:
            self.postgres.sql(script, self.url)
            return
        with contextlib.closing(sqlite3.connect(self.lab.directory / "sandgate.db")) as database:
            database.executescript(script)


@pytest.fixture
def on_postgres(lab, postgres):
    return Store(lab, postgres, postgres.database())


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, lab):
    return Store(lab) if request.param == "sqlite" else request.getfixturevalue("on_postgres")


@pytest.fixture
def service(lab, authority):
    return Service(lab, authority, "stateless", "desk")


def refusal(lab, **env) -> str:
    """Why a gateway does not start."""
    result = lab.cli("serve", "--listen", "127.0.0.1:0", **env)
    assert result.returncode == 2, result.stderr
    assert "SANDGATE_STORE_KEY" in result.stderr
    assert not any(key in result.stderr for key in env.values())
    return result.stderr


def connect_and_stop(gateway, person):
    person.connect(gateway, "desk")
    assert gateway.stop() == 0


def test_sqlite_makes_a_key_that_only_its_owner_reads(lab, issuer, authority, service, ann):
    connect_and_stop(lab.serve(issuer.config() + service.config()), ann)
    file = lab.directory / "sandgate.db-key"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not any(map(Store(lab).holds, authority.issued))
    gateway = lab.serve()
    assert who(service.call(ann.at(gateway))) == ann.name
    gateway.stop()

    key = file.read_text().strip()
    file.unlink()
    assert "forget-tokens" in refusal(lab)
    assert who(service.call(ann.at(lab.serve(SANDGATE_STORE_KEY=key)))) == ann.name


def test_a_key_may_be_in_the_env_file(lab, issuer, service, ann):
    env = lab.write(".env", f"SANDGATE_STORE_KEY='{KEY['SANDGATE_STORE_KEY']}'\n")
    connect_and_stop(lab.serve(issuer.config() + service.config()), ann)
    assert not (lab.directory / "sandgate.db-key").exists()
    env.unlink()
    assert who(service.call(ann.at(lab.serve(**KEY)))) == ann.name


def test_a_short_key_is_refused(lab, issuer, service):
    lab.write("sandgate.toml", issuer.config() + service.config())
    assert "16" in refusal(lab, SANDGATE_STORE_KEY="fifteen letters")


def test_a_wrong_key_stops_the_start_until_the_tokens_are_forgotten(lab, store, issuer, authority, service, ann):
    notes = 'plugins.notes = { source = "builtin:notes", allow.kv = true }\n'
    gateway = lab.serve(store.config + issuer.config() + notes + service.config(), **KEY)
    assert ann.at(gateway).call("notes__save", title="Plan", text="Ship it.").status == 200
    connect_and_stop(gateway, ann)
    assert not any(map(store.holds, [*authority.issued, *KEY.values()]))

    assert "forget-tokens" in refusal(lab, **OTHER_KEY)
    gateway = lab.serve(**KEY)
    assert who(service.call(ann.at(gateway))) == ann.name
    gateway.stop()

    forgotten = lab.cli("forget-tokens", **OTHER_KEY)
    assert forgotten.returncode == 0, forgotten.stderr
    gateway = lab.serve(**OTHER_KEY)
    parked(service.call(ann.at(gateway)))
    ann.connect(gateway, "desk")
    assert who(service.call(ann.at(gateway))) == ann.name
    assert "Ship it." in ann.at(gateway).call("notes__read", title="Plan").text


def test_postgres_needs_a_key_once_tokens_are_to_be_stored(lab, on_postgres, issuer, service, ann):
    plain = on_postgres.config + issuer.config()
    lab.serve(plain + service.config("{}")).stop()
    login = lab.cli("login", "desk")
    assert (login.returncode != 0, "SANDGATE_STORE_KEY" in login.stderr) == (True, True), login.stderr

    for upstream in (service.config(service.exchange()), service.config()):
        lab.write("sandgate.toml", plain + upstream)
        refusal(lab)

    connect_and_stop(lab.serve(**KEY), ann)
    lab.write("sandgate.toml", plain)
    refusal(lab)
    assert lab.cli("forget-tokens").returncode == 0
    lab.serve()


def released_login(store, service, person) -> dict:
    """Stores what `sandgate login` stored before tokens were sealed, and gives its tokens."""
    authority = service.authority
    authority.clients[client := f"client-of-{person.name}"] = None
    grant = {"grant_type": "authorization_code", "client_id": client, "scope": "read", "person": person.name}
    authority.refresh["first"] = grant
    authority.spent.pop("first", None)
    tokens = authority.token(client, {"grant_type": "refresh_token", "refresh_token": "first", "resource": service.url})
    endpoints = {f"{name}_endpoint": f"{authority.url}/{name}" for name in ("authorization", "token", "registration")}
    server = endpoints | {
        "issuer": authority.url,
        "jwks_uri": None,
        "scopes_supported": None,
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
        "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
        "token_endpoint_auth_methods_supported": ["client_secret_basic", "none"],
    }
    credentials = {
        "client_id": client,
        "token_response": tokens.body | {"token_type": "bearer"},
        "granted_scopes": ["read"],
        "token_received_at": int(time.time()),
        "issuer": authority.url,
    }
    login = {"server": server, "client_secret": None, "credentials": credentials, "wanted": []}
    store.restore_login(json.dumps([service.name, service.url], separators=(",", ":")), json.dumps(login))
    return {name: tokens.body[name] for name in ("access_token", "refresh_token")}


def test_a_login_of_the_released_version_is_sealed_and_goes_on_working(lab, store, authority, service, ann):
    tokens = released_login(store, service, ann)
    assert all(map(store.holds, tokens.values()))
    lab.write("sandgate.toml", store.config + service.config("{}"))
    key = KEY if store.url else {}
    if store.url:
        refusal(lab)

    gateway = lab.serve(**key)
    assert who(service.call(gateway)) == ann.name
    assert tokens["refresh_token"] in authority.refresh
    assert not any(map(store.holds, tokens.values()))
    gateway.stop()

    authority.expire(ann.name)
    assert who(service.call(lab.serve(**key))) == ann.name
    assert tokens["refresh_token"] in authority.spent


def test_a_shared_login_is_nobodys_once_its_upstream_is_per_caller(lab, issuer, service, ann, bob):
    released_login(Store(lab), service, ann)
    parked(service.call(bob.at(lab.serve(issuer.config() + service.config()))))
    assert service.calls == []
