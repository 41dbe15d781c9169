"""A tracker on the official Python SDK, behind the SDK's own OAuth server. Prints its address."""

import secrets
import socket
import time

import uvicorn
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from mcp.types import ToolAnnotations
from starlette.responses import PlainTextResponse

listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"


class Accounts:
    """Signs in whoever asks. A refresh token works once."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.refreshes = 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=params.scopes or [],
            expires_at=time.time() + 600,
            client_id=client.client_id,
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self.issue(authorization_code)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshes += 1
        return self.issue(refresh_token)

    async def load_access_token(self, token):
        return self.access.get(token)

    def issue(self, grant):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        claims = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.access[access] = AccessToken(token=access, **claims)
        self.refresh[refresh] = RefreshToken(token=refresh, **claims)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


accounts = Accounts()
settings = AuthSettings(
    issuer_url=origin,
    resource_server_url=f"{origin}/mcp",
    validate_token_resource=True,
    required_scopes=["issues"],
    client_registration_options=ClientRegistrationOptions(enabled=True, default_scopes=["issues"]),
)
server = MCPServer("tracker", auth_server_provider=accounts, auth=settings, log_level="ERROR")


@server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
def get_issue(number: int) -> str:
    """Gives one issue."""
    return f"Issue {number}: jobs fail at night. Refreshes: {accounts.refreshes}."


@server.tool()
def comment(number: int, text: str) -> str:
    """Comments on an issue."""
    return f"Commented {text} on {number}, with {list(accounts.access)}"


@server.custom_route("/revoke-tokens/{kind}", methods=["GET"])
async def revoke(request):
    getattr(accounts, request.path_params["kind"]).clear()
    return PlainTextResponse("revoked")


print(f"listening at {origin}", flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
