"""The secret token. Loopback is not private on a shared login node, so every request needs it."""

import os
import secrets
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_COOKIE_LIFE_S = 30 * 86_400
_OPEN_PATHS = {"/_stcore/health"}
_POLICY_VIOLATION = 1008
_REFUSAL = """<!doctype html><title>jobfate</title><meta name="color-scheme" content="light dark">
<body style="font: 16px sans-serif; max-width: 32em; margin: 15vh auto">
<h1>This dashboard needs its token</h1>
<p>Open the address that <code>jobfate</code> printed when it started, or paste its token here.</p>
<form><input name="token" type="password" aria-label="Token" size="40" autofocus>
<button>Open</button></form>"""


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read."""
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(text)


def token_of(home: Path) -> str:
    """The home's token. It is kept, so that links outlive a restart; deleting the file renews it."""
    path = home / "token"
    if not path.exists() or not path.read_text().strip():
        write_private(path, secrets.token_hex(24) + "\n")
    return path.read_text().strip()


class TokenGate:
    """Lets through requests with the token in their address, or with the cookie that this sets."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        # Browsers share cookies between ports, so two servers on one host need two names.
        self._app, self._token, self._cookie = app, token, f"jobfate-{port}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in _OPEN_PATHS:
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        if self._is_token(request.cookies.get(self._cookie, "")):
            await self._app(scope, receive, send)
        elif self._is_token(request.query_params.get("token", "").strip()):
            await self._app(scope, receive, self._with_cookie(send, secure=request.url.is_secure))
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
        else:
            await HTMLResponse(_REFUSAL, status_code=403)(scope, receive, send)

    def _is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(errors="replace"), self._token.encode())

    def _with_cookie(self, send: Send, secure: bool) -> Send:
        cookie = f"{self._cookie}={self._token}; Path=/; Max-Age={_COOKIE_LIFE_S}; HttpOnly; SameSite=Lax"

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("set-cookie", cookie + ("; Secure" if secure else ""))
            await send(message)

        return sending
