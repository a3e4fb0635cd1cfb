"""Keys and tokens, and the rights that they bring."""

import hashlib
import time

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from mcp.shared.auth import ProtectedResourceMetadata

from harness import eventually
from operating.issuer import AUDIENCE, Issuer, new_key

DIGEST = hashlib.sha256(b"hashed-key").hexdigest()


@pytest.fixture(scope="module")
def issuer(module_lab):
    issuer = module_lab.enter_context(Issuer())
    for algorithm in ("RS256", "PS256", "ES256", "EdDSA"):
        issuer.add_key(algorithm, algorithm)
    return issuer


@pytest.fixture(scope="module")
def gateway(module_lab, issuer):
    config = """
        log.level = "debug"
        plugins.probe.source = "${PROBE}"
        roles.readers.tools = ["probe__echo"]
        roles.counters.tools = ["probe__count"]
        roles.curious.tools = ["probe__whoami"]
        roles.approvers.approve = ["probe__*"]
        roles.operators.admin = true
        callers.hashed = { key_sha256 = "${DIGEST}", roles = ["readers", "approvers"] }
        callers.grace = { subject = "u-1906", roles = ["readers"] }
    """
    return module_lab.serve(issuer.config() + config, DIGEST=DIGEST)


def me(gateway, credential):
    return gateway.with_key(credential).get("/api/v1/me")


def status(gateway, credential):
    return gateway.with_key(credential).http.get("/api/v1/me").status_code


def test_a_hashed_key_admits_the_key_and_not_its_hash(gateway):
    seen = me(gateway, "hashed-key")
    assert seen == {
        "name": "hashed",
        "admin": False,
        "roles": ["readers", "approvers"],
        "approve": True,
        "decidesOwn": False,
        "signIn": "key",
        "agents": [{"id": "sandgate", "name": "Sandgate"}],
    }
    assert status(gateway, DIGEST) == 401


@pytest.mark.parametrize("algorithm", ["RS256", "PS256", "ES256", "EdDSA"])
def test_a_token_names_its_subject(gateway, issuer, algorithm):
    assert gateway.with_key(issuer.token(algorithm, roles=["curious"])).call("probe__whoami").data["id"] == "jwt:ada"


def test_a_token_may_have_further_audiences_and_a_clock_that_is_a_little_off(gateway, issuer):
    assert status(gateway, issuer.token(aud=["https://other.example", AUDIENCE])) == 200
    assert status(gateway, issuer.token(nbf=int(time.time()) + 30)) == 200


@pytest.mark.parametrize(
    "claims",
    [
        {"iss": "https://other.example"},
        {"iss": None},
        {"aud": "https://other.example"},
        {"aud": None},
        {"exp": 1_000_000_000},
        {"exp": None},
        {"nbf": 4_000_000_000},
        {"sub": None},
        {"sub": ""},
    ],
    ids=str,
)
def test_a_token_with_a_wrong_claim_is_refused(gateway, issuer, claims):
    assert status(gateway, issuer.token(**claims)) == 401


def test_a_token_that_the_issuer_did_not_sign_is_refused(gateway, issuer):
    claims, named = issuer.claims(), {"kid": "first"}
    public = issuer.keys["first"][0].public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    head, _, signature = issuer.token().split(".")
    tokens = {
        "another key": jwt.encode(claims, new_key("ES256"), "ES256", named),
        "no signature": jwt.encode(claims, None, "none", named),
        "the public key as a shared secret": jwt.encode(claims, public, "HS256", named),
        "changed claims": ".".join([head, issuer.token(roles=["operators"]).split(".")[1], signature]),
        "no token at all": "a.b.c",
    }
    assert {what: status(gateway, token) for what, token in tokens.items()} == dict.fromkeys(tokens, 401)


@pytest.mark.parametrize("roles", [["readers", "counters"], "readers counters"])
def test_a_claim_gives_roles_and_their_tools_add_up(gateway, issuer, roles):
    assert sorted(gateway.with_key(issuer.token(roles=roles)).tools()) == ["probe__count", "probe__echo"]


def test_a_claim_can_make_an_approver_or_an_admin(gateway, issuer):
    plain, approver, operator = (me(gateway, issuer.token(roles=[role])) for role in ("x", "approvers", "operators"))
    assert (plain["admin"], plain["approve"]) == (False, False)
    assert (approver["admin"], approver["approve"]) == (False, True)
    assert operator["admin"]


def test_a_subject_can_be_a_configured_caller(gateway, issuer):
    seen = me(gateway, issuer.token(sub="u-1906", roles=["counters"]))
    assert (seen["name"], sorted(seen["roles"])) == ("grace", ["counters", "readers"])
    assert status(gateway, "u-1906") == 401


@pytest.mark.parametrize("subject", ["hashed", "grace", "local", "anonymous"])
def test_a_subject_cannot_pass_for_a_caller_of_that_name(gateway, issuer, subject):
    seen = me(gateway, issuer.token(sub=subject))
    assert seen == {
        "name": f"jwt:{subject}",
        "admin": False,
        "roles": [],
        "approve": False,
        "decidesOwn": False,
        "signIn": "key",
        "agents": [{"id": "sandgate", "name": "Sandgate"}],
    }


def test_tasks_belong_to_the_subject_whatever_the_token(gateway, issuer):
    task = gateway.with_key(issuer.token(sub="auth0|1", roles=["readers"])).a2a.send("hi", skill="probe__echo")
    assert gateway.with_key(issuer.token("RS256", sub="auth0|1")).a2a.get(task["id"]).text == "hi"
    assert gateway.with_key(issuer.token(sub="auth0|2")).http.get(f"/api/v1/tasks/{task['id']}").status_code == 404


def test_no_credential_reaches_the_log(gateway, issuer):
    good, expired = issuer.token(), issuer.token(exp=1)
    assert [status(gateway, sent) for sent in (good, expired, "hashed-key", "mistyped-key")] == [200, 401, 200, 401]
    assert not [sent for sent in (good, expired, "hashed-key", "mistyped-key") if sent[-40:] in gateway.log]


def test_a_refused_mcp_client_is_led_to_the_issuer(gateway, issuer):
    challenge = gateway.http.post("/mcp", json={}).headers["WWW-Authenticate"]
    url = challenge.split('resource_metadata="')[1].split('"')[0]
    assert challenge.startswith("Bearer ")
    assert url.startswith(f"{gateway.url}/.well-known/oauth-protected-resource")
    for path in (url, "/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp"):
        metadata = gateway.get(path)
        ProtectedResourceMetadata.model_validate(metadata)
        assert metadata["authorization_servers"] == [issuer.url]
    # A client refuses metadata for a resource that is not the one that it called.
    assert f"{gateway.url}/mcp".startswith(gateway.get(url)["resource"].rstrip("/"))


def test_keys_are_cached_and_follow_a_rotation(lab):
    issuer = lab.enter_context(Issuer("oauth-authorization-server"))
    gateway, old = lab.serve(issuer.config()), issuer.token()
    assert [status(gateway, old) for _ in range(3)] == [200] * 3
    assert [request.path for request in issuer.requests].count("/keys") == 1

    issuer.keys.clear()
    issuer.add_key("second")
    eventually(lambda: status(gateway, issuer.token("second")) == 200)
    assert status(gateway, old) == 401


def test_an_issuer_that_is_down_matters_only_until_its_keys_are_known(lab):
    issuer = lab.enter_context(Issuer("nothing"))
    issuer.is_down = True
    config = 'jwt.jwks_url = "${KEYS}"\njwt.roles_claim = "realm_access.roles"'
    gateway = lab.serve(issuer.config() + config, KEYS=f"{issuer.url}/keys")
    token = issuer.token(realm_access={"roles": ["staff"]}, roles=["ignored"])
    assert status(gateway, token) == 503

    issuer.is_down = False
    eventually(lambda: status(gateway, token) == 200)
    issuer.is_down = True
    assert me(gateway, token)["roles"] == ["staff"]


def test_an_issuer_counts_as_having_callers(lab):
    issuer = lab.enter_context(Issuer())
    for listen in ("127.0.0.1:0", "0.0.0.0:0"):
        gateway = lab.serve(issuer.config() + 'store = "memory"', listen=listen)
        assert gateway.http.get("/api/v1/tools").status_code == 401
        assert not me(gateway, issuer.token())["admin"]
        assert gateway.card()["securitySchemes"]


def test_a_withdrawn_key_stops_working_at_the_reload(lab):
    gateway = lab.serve('callers.ann.key = "old-key"')
    lab.write("next.toml", 'callers.ann.key = "new-key"').replace(lab.directory / "sandgate.toml")
    eventually(lambda: status(gateway, "new-key") == 200)
    assert status(gateway, "old-key") == 401


@pytest.mark.parametrize(
    ("config", "word"),
    [
        ("callers.ann = {}", "key"),
        ('callers.ann.key_sha256 = "abc"', "key_sha256"),
        (f'callers.ann = {{ key = "k", key_sha256 = "{DIGEST}" }}', "key_sha256"),
        (f'callers.ann.key = "hashed-key"\ncallers.bob.key_sha256 = "{DIGEST}"', "same"),
        ('callers.ann.subject = "u-1"', "jwt"),
        ('jwt.issuer = "${ISSUER}"', "audience"),
    ],
    ids=["no credential", "a short hash", "two credentials", "one key twice", "no issuer", "no audience"],
)
def test_a_caller_that_cannot_be_told_for_sure_is_a_config_error(lab, config, word):
    lab.write("sandgate.toml", config)
    result = lab.cli("check", ISSUER=lab.dead_url())
    assert result.returncode == 2
    assert word in result.stderr
