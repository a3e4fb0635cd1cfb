"""A made-up secret for each security scheme, and where it must arrive."""

import base64

from .documents import Json

TOKEN = "trial-token-5f1c"
LOGIN = "trial-user:trial-password"


def secrets_for(schemes: dict[str, Json]) -> dict[str, str]:
    secrets = {}
    for name, scheme in schemes.items():
        kind = scheme.get("scheme", "").lower() if scheme.get("type") == "http" else scheme.get("type")
        if kind in ("basic", "bearer", "apiKey", "oauth2", "openIdConnect"):
            secrets[name] = LOGIN if kind == "basic" else TOKEN
    return secrets


def place_of(scheme: Json) -> tuple[str, str]:
    return (scheme["in"], scheme["name"]) if scheme["type"] == "apiKey" else ("header", "Authorization")


def spelling(scheme: Json, secret: str) -> str:
    if scheme["type"] == "apiKey":
        return secret
    return f"Basic {base64.b64encode(secret.encode()).decode()}" if secret == LOGIN else f"Bearer {secret}"
