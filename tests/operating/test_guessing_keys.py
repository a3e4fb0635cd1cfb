"""A listener that others can reach takes no key that is easy to guess, and no quick run of guesses."""

import hashlib
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from harness import eventually, sandgate

SHORT, LONG = "fifteen-letters", "sixteen-letters!"


def ask(gateway, key):
    return gateway.http.get("/api/v1/me", headers={"Authorization": f"Bearer {key}"})


@pytest.mark.parametrize(
    ("config", "name"),
    [
        (f'callers.ann.key = "{SHORT}"', "ann"),
        (f'callers.ann.key = "{LONG}"\nupstreams.worker.reverse.token = "{SHORT}"', "worker"),
    ],
    ids=["a caller's key", "a tool server's token"],
)
def test_a_public_listener_does_not_start_with_a_short_key(lab, config, name):
    lab.write("sandgate.toml", config)
    process = lab.spawn("sandgate", [sandgate(), "serve", "--listen", "0.0.0.0:0"])
    eventually(lambda: process.popen.poll() is not None or "Listening" in process.log)
    assert process.popen.poll() == 2
    assert name in process.log
    assert "16" in process.log
    assert SHORT not in process.log


@pytest.mark.parametrize(("listen", "status"), [("0.0.0.0:0", 401), ("127.0.0.1:0", 200)])
def test_a_short_key_behind_a_hash_works_only_on_loopback(lab, listen, status):
    config = f'callers.ann.key_sha256 = "{hashlib.sha256(SHORT.encode()).hexdigest()}"\ncallers.bob.key = "{LONG}"'
    gateway = lab.serve(config, listen=listen)
    assert [ask(gateway, key).status_code for key in (SHORT, LONG)] == [status, 200]


def test_wrong_keys_are_slowed_and_then_turned_away_but_a_known_key_is_not(lab):
    gateway = lab.serve(f'callers.ann.key = "{LONG}"', listen="0.0.0.0:0")
    wrong = [f"a-wrong-key-number-{number}" for number in range(70)]
    assert ask(gateway, LONG).status_code == 200
    assert [ask(gateway, key).status_code for key in wrong[:10]] == [401] * 10

    with ThreadPoolExecutor(60) as pool:
        tries = [pool.submit(ask, gateway, key) for key in wrong[10:]]
        refusal = next((each.result() for each in as_completed(tries) if each.result().status_code == 429), None)
        assert refusal is not None, "every guess was answered"
        assert int(refusal.headers["Retry-After"]) >= 1
        assert [ask(gateway, LONG).status_code for _ in range(5)] == [200] * 5
        assert not all(each.done() for each in tries)
    assert {each.result().status_code for each in tries} == {401, 429}
