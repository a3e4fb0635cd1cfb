"""A token's subject as a caller's name, which may end up in a command's arguments."""

import hashlib

from operating.issuer import Issuer


def test_a_bar_becomes_a_plus_and_no_other_subject_gets_that_name(lab):
    issuer = lab.enter_context(Issuer())
    gateway = lab.serve(issuer.config() + 'callers.grace.subject = "auth0|1906"')

    def name(subject):
        return gateway.with_key(issuer.token(sub=subject)).get("/api/v1/me")["name"]

    assert name("auth0|1815") == "jwt:auth0+1815"
    assert name("samlp|acme|ada") == "jwt:samlp+acme+ada"
    assert name("auth0+1815") == "jwt:=" + hashlib.sha256(b"auth0+1815").hexdigest()
    assert name("auth0|1906") == "grace"
