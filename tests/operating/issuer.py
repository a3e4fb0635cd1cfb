"""An identity provider on loopback, and a certificate for TLS."""

import time
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from harness import Lab, Request, Response, WebServer

AUDIENCE = "https://agent.example.com"


def new_key(algorithm: str):
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    return ec.generate_private_key(ec.SECP256R1()) if algorithm == "ES256" else rsa.generate_private_key(65537, 2048)


class Issuer(WebServer):
    """`keys` holds what it publishes, by key id. It answers 503 while `is_down`."""

    def __init__(self, discovery: str = "openid-configuration"):
        self.discovery = discovery
        self.keys: dict[str, tuple] = {}
        self.is_down = False
        self.add_key("first")
        super().__init__(self._answer)

    def add_key(self, kid: str, algorithm: str = "ES256") -> None:
        self.keys[kid] = (new_key(algorithm), algorithm)

    def config(self) -> str:
        return f'jwt.issuer = "{self.url}"\njwt.audience = "{AUDIENCE}"\n'

    def claims(self, **changes: object) -> dict:
        """Valid claims, with changes. `None` leaves one out."""
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": "ada", "exp": int(time.time()) + 3600} | changes
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, kid: str = "first", **changes: object) -> str:
        key, algorithm = self.keys[kid]
        return jwt.encode(self.claims(**changes), key, algorithm, {"kid": kid})

    def _answer(self, request: Request) -> Response:
        if self.is_down:
            return Response(status=503)
        if request.path == f"/.well-known/{self.discovery}":
            return Response({"issuer": self.url, "jwks_uri": f"{self.url}/keys"})
        if request.path != "/keys":
            return Response(status=404)
        published = [
            jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True) | {"kid": kid, "use": "sig"}
            for kid, (key, algorithm) in self.keys.items()
        ]
        return Response({"keys": published})


def certificate(lab: Lab, address: str = "127.0.0.1") -> Path:
    """Writes a self-signed `cert.pem` and its `key.pem`."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    extensions = ["-addext", f"subjectAltName=IP:{address}", "-addext", "basicConstraints=critical,CA:FALSE"]
    lab.run(["openssl", "req", "-x509", "-subj", "/CN=test", *key, *extensions, "-out", "cert.pem"]).check_returncode()
    return lab.directory / "cert.pem"
