"""The token server of a registry whose users log in with an identity token, as Azure's do."""

import base64
import ssl
import time
import uuid
from urllib.parse import parse_qsl

import jwt

from harness import Lab, Request, Response
from harness.certificates import certificate

SERVICE = "tests-registry"


class TokenServer:
    """It grants only the OAuth 2 POST of the distribution spec. `auth` is for the registry's config."""

    def __init__(self, lab: Lab, identity_token: str):
        self.identity_token = identity_token
        self.certificate, self.key = certificate(lab, "tokens")
        self.web = lab.web(self.answer)
        realm = {"realm": f"{self.web.url}/token", "service": SERVICE, "issuer": "tests"}
        self.auth = {"token": realm | {"rootcertbundle": str(self.certificate)}}

    def answer(self, request: Request) -> Response:
        if request.method == "GET":
            # A stranger gets a token that allows nothing, and no password is right.
            return Response(status=401) if request.headers["Authorization"] else Response({"token": self.token([])})
        fields = parse_qsl(request.body.decode())
        form = dict(fields)
        if (
            request.headers.get_content_type() != "application/x-www-form-urlencoded"
            or len(form) != len(fields)
            or not form.get("client_id")
            or form.get("service") != SERVICE
        ):
            return Response({"error": "invalid_request"}, 400)
        if form.get("grant_type") != "refresh_token":
            return Response({"error": "unsupported_grant_type"}, 400)
        if form.get("refresh_token") != self.identity_token:
            return Response(
                {"error": "invalid_grant", "error_description": f"Unknown: {form.get('refresh_token')}"}, 401
            )
        scope = form.get("scope", "")
        return Response({"access_token": self.token(scope.split()), "scope": scope, "expires_in": 300})

    def token(self, scopes: list[str]) -> str:
        parts = (scope.split(":") for scope in scopes)
        access = [{"type": kind, "name": name, "actions": actions.split(",")} for kind, name, actions in parts]
        now = int(time.time())
        claims = {"iss": "tests", "sub": "ann", "aud": SERVICE, "jti": uuid.uuid4().hex, "access": access}
        claims |= {"iat": now, "nbf": now, "exp": now + 300}
        chain = [base64.b64encode(ssl.PEM_cert_to_DER_cert(self.certificate.read_text())).decode()]
        return jwt.encode(claims, self.key.read_text(), "ES256", headers={"x5c": chain})
