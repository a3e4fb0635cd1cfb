"""What a PostgreSQL URL says of TLS and of its other parameters, with `psql` as the judge."""

import pytest

from harness.certificates import certificate, signed_by, version_1
from harness.postgres import Postgres, program

LEAF = ["-addext", "basicConstraints=CA:FALSE"]


@pytest.fixture(scope="module")
def lab(module_lab):
    """With two authorities: ours.pem and theirs.pem."""
    certificate(module_lab, "ours")
    certificate(module_lab, "theirs")
    return module_lab


@pytest.fixture(scope="module")
def encrypted(lab):
    """A server that takes only TLS, with a certificate for 127.0.0.1 that ours.pem has signed."""
    files = certificate(lab, "server", *signed_by("ours"), *LEAF, "-addext", "subjectAltName=IP:127.0.0.1")
    with Postgres(files, client_ca=lab.directory / "ours.pem") as server:
        yield server


@pytest.fixture(scope="module")
def dated(lab):
    """The same, with an X.509 v1 certificate."""
    with Postgres(version_1(lab, "dated", *signed_by("ours"))) as server:
        yield server


def save_a_note(lab, url):
    lab.write("notes.toml", f'store = "{url}"\nplugins.notes = {{ source = "builtin:notes", allow.kv = true }}')
    return lab.cli("call", "notes__save", '{"title": "a", "text": "b"}', "--config", "notes.toml")


def psql_connects(lab, url):
    return lab.run([program("psql"), "-Xwc", "SELECT 1", url], HOME=lab.directory).returncode == 0


def assert_connects(lab, url):
    assert psql_connects(lab, url)
    result = save_a_note(lab, url)
    assert (result.returncode, result.stdout) == (0, 'Saved "a".\n'), result.stderr


def refusal(lab, server, url):
    assert not psql_connects(lab, url)
    result = save_a_note(lab, url)
    assert result.returncode != 0
    assert server.password not in result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("host", "query"),
    [
        ("127.0.0.1", ""),
        ("127.0.0.1", "sslmode=require"),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=ours.pem"),
        ("localhost", "sslmode=verify-ca&sslrootcert=ours.pem"),
        ("localhost", "sslmode=require&sslrootcert=ours.pem"),
        ("127.0.0.1", "gssencmode=disable&target_session_attrs=read-write"),
        ("127.0.0.1", "gssencmode=prefer&target_session_attrs=any&application_name=desk&connect_timeout=30"),
    ],
)
def test_postgresql_is_reached_over_tls(lab, encrypted, host, query):
    assert_connects(lab, f"{encrypted.url().replace('127.0.0.1', host)}?{query}")


@pytest.mark.parametrize(
    ("host", "query", "cause"),
    [
        ("127.0.0.1", "sslmode=disable", "no encryption"),
        ("127.0.0.1", "sslmode=verify-full", "certificate"),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=theirs.pem", "certificate"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=theirs.pem", "certificate"),
        ("127.0.0.1", "sslmode=require&sslrootcert=theirs.pem", "certificate"),
        ("localhost", "sslmode=verify-full&sslrootcert=ours.pem", "certificate"),
    ],
)
def test_a_connection_that_is_not_as_safe_as_asked_is_refused(lab, encrypted, host, query, cause):
    assert cause in refusal(lab, encrypted, f"{encrypted.url().replace('127.0.0.1', host)}?{query}")


def test_required_tls_does_not_fall_back_to_plain_text(lab, postgres):
    assert "TLS" in refusal(lab, postgres, f"{postgres.url()}?sslmode=require")


@pytest.mark.parametrize("query", ["", "sslmode=prefer", "sslmode=require"])
def test_a_version_1_certificate_does_where_none_is_checked(lab, dated, query):
    assert_connects(lab, f"{dated.url()}?{query}")


def test_a_version_1_certificate_does_not_escape_the_check(lab, dated):
    assert "certificate" in refusal(lab, dated, f"{dated.url()}?sslmode=verify-ca&sslrootcert=theirs.pem")


def url_of_new_user(server, name):
    """It has no password."""
    server.sql(f"CREATE ROLE {name} LOGIN; CREATE DATABASE {name} OWNER {name}")
    return f"postgres://{name}@127.0.0.1:{server.port}/{name}?sslmode=verify-full&sslrootcert=ours.pem"


@pytest.mark.parametrize(
    ("user", "make", "options"), [("ann", certificate, LEAF), ("bob", version_1, [])], ids=["v3", "v1"]
)
def test_a_client_certificate_logs_in(lab, encrypted, user, make, options):
    url = url_of_new_user(encrypted, user)
    make(lab, user, *signed_by("ours"), *options)
    assert "certificate" in refusal(lab, encrypted, url)
    assert_connects(lab, f"{url}&sslcert={user}.pem&sslkey={user}.key")


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("colour=red", "colour"),
        ("gssencmode=require", "gssencmode"),
        ("sslmode=sometimes", "sslmode"),
        ("target_session_attrs=writable", "target_session_attrs"),
        ("connect_timeout=soon", "connect_timeout"),
        ("sslcert=ours.pem&sslkey=lost.key", "sslkey"),
        ("sslmode=verify-ca&sslrootcert=lost.pem", "sslrootcert"),
    ],
)
def test_a_parameter_that_cannot_be_followed_is_named(lab, encrypted, query, named):
    assert named in refusal(lab, encrypted, f"{encrypted.url()}?{query}")


def test_a_password_among_the_parameters_works_and_is_never_shown(lab, encrypted):
    url = f"postgres://postgres@127.0.0.1:{encrypted.port}/postgres?password={encrypted.password}"
    assert_connects(lab, url)
    assert "colour" in refusal(lab, encrypted, f"{url}&colour=red")
