"""Stands in front of every request. Loopback is not private on a shared login node."""

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...core.settings import Settings
from .config import AuthConfig, is_secret

SECRET_HEADER = "X-Jobfate-Secret"

_COOKIE_LIFE_S = 30 * 86_400
_OPEN_PATHS = {"/_stcore/health", "/healthz"}
_POLICY_VIOLATION = 1008
_PAGE = """<!doctype html><title>jobfate</title><meta name="color-scheme" content="light dark">
<body style="font: 16px sans-serif; max-width: 32em; margin: 15vh auto">"""
_REFUSALS = {
    "token": """<h1>This dashboard needs its token</h1>
<p>Open the address that <code>jobfate</code> printed when it started, or paste its token here.</p>
<form><input name="token" type="password" aria-label="Token" size="40" autofocus>
<button>Open</button></form>""",
    "proxy": "<h1>Sign in first</h1><p>Open this dashboard at the address that your centre has published.</p>",
}


class AuthMiddleware:
    """Checks the token or the proxy's secret. With OIDC, pages sign people in themselves."""

    def __init__(self, app: ASGIApp, door: AuthConfig, settings: Settings, port: int) -> None:
        # Browsers share cookies between ports, so two servers on one host need two names.
        self._app, self._door, self._settings, self._cookie = app, door, settings, f"jobfate-{port}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._lets_in(request := HTTPConnection(scope)):
            await self._app(scope, receive, send)
        elif is_secret(request.query_params.get("token", "").strip(), self._door.token):
            await self._app(scope, receive, self._with_cookie(send, secure=request.url.is_secure))
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
        else:
            refusal = _PAGE + _REFUSALS.get(self._door.auth, _REFUSALS["proxy"])
            await HTMLResponse(refusal, status_code=403)(scope, receive, send)

    def _lets_in(self, request: HTTPConnection) -> bool:
        path, settings = request.scope["path"].removeprefix(self._door.base_path), self._settings
        if path in _OPEN_PATHS or path == "/metrics" or path.startswith("/api/v1/"):
            return bool(request.scope["type"] == "http")
        match self._door.auth:
            case "token":
                return is_secret(request.cookies.get(self._cookie, ""), self._door.token)
            case "proxy":
                is_proxy = is_secret(request.headers.get(SECRET_HEADER, ""), settings.proxy_secret.get_secret_value())
                users = request.headers.getlist(settings.proxy_user_header)
                return is_proxy and len(users) == 1 and bool(users[0].strip())
            case "oidc":
                return not path.startswith("/_stcore/metrics")
        return self._door.auth == "none"

    def _with_cookie(self, send: Send, secure: bool) -> Send:
        cookie = f"{self._cookie}={self._door.token}; Path={self._door.base_path or '/'}; Max-Age={_COOKIE_LIFE_S}"
        cookie += "; HttpOnly; SameSite=Lax" + ("; Secure" if secure else "")

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("set-cookie", cookie)
            await send(message)

        return sending
