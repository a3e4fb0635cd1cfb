"""An MCP server on the official SDK that checks an issuer's JWTs. Usage: mcp_whoami.py PORT ISSUER_URL

`POST /expire` makes it refuse every token that it has seen so far.
"""

import sys

import jwt
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer
from starlette.responses import Response

PORT, ISSUER = int(sys.argv[1]), sys.argv[2]
URL = f"http://127.0.0.1:{PORT}/mcp"

keys = jwt.PyJWKClient(f"{ISSUER}/jwks")
seen: set[str] = set()
expired: set[str] = set()


class Verifier:
    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            claims = jwt.decode(token, keys.get_signing_key_from_jwt(token), ["RS256"], audience=URL, issuer=ISSUER)
        except jwt.PyJWTError:
            return None
        if token in expired:
            return None
        seen.add(token)
        scopes = claims.get("scope", "").split()
        return AccessToken(
            token=token, client_id=claims["client_id"], scopes=scopes, subject=claims["sub"], resource=claims["aud"]
        )


auth = AuthSettings(
    issuer_url=ISSUER, resource_server_url=URL, required_scopes=["tickets"], validate_token_resource=True
)
tickets = MCPServer("tickets", token_verifier=Verifier(), auth=auth, log_level="WARNING")


@tickets.tool(structured_output=False)
async def whoami() -> str:
    """Says whose token this is."""
    return get_access_token().subject


@tickets.custom_route("/expire", ["POST"])
async def expire(_request) -> Response:
    expired.update(seen)
    return Response()


tickets.run("streamable-http", host="127.0.0.1", port=PORT)
