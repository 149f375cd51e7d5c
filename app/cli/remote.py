"""Asks a running server, for a user who cannot read the centre's database."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

from platformdirs import user_config_path

from ...core.errors import InputError, JobfateError
from ...core.store.files import write_private

if TYPE_CHECKING:
    from urllib.error import HTTPError
    from urllib.request import OpenerDirector

_TIMEOUT_S = 120
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


@dataclass(frozen=True)
class Server:
    url: str
    token: str

    def __post_init__(self) -> None:
        try:
            address = urlsplit(self.url)
        except ValueError as error:
            raise InputError(f"{self.url!r} is not an address. Write it as https://hpc.example.org/jobfate.") from error
        if not address.hostname or address.scheme not in {"https", "http" if address.hostname in _LOOPBACK else ""}:
            raise InputError(f"{self.url!r} must begin with https://, since your token travels to it.")
        if not (self.token.isascii() and self.token.isprintable() and self.token):
            raise InputError(f"There is no token for {self.url}. Run jobfate login {self.url}, or set JOBFATE_TOKEN.")

    def get(self, path: str, parameters: Mapping[str, object]) -> Any:
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import Request

        query = urlencode({name: value for name, value in parameters.items() if value is not None}, doseq=True)
        address = f"{self.url.rstrip('/')}/api/v1/{path}?{query}"
        request = Request(address, headers={"Authorization": f"Bearer {self.token}"})
        try:
            with self._opener().open(request, timeout=_TIMEOUT_S) as response:
                return json.load(response)
        except HTTPError as error:
            raise self._refusal(error) from error
        except (OSError, ValueError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise JobfateError(f"{self.url} gave no answer of jobfate's: {cause}. Check the address.") from error

    def _opener(self) -> "OpenerDirector":
        from urllib.request import HTTPRedirectHandler, ProxyHandler, build_opener

        class NoRedirects(HTTPRedirectHandler):
            """The token would go along."""

            def redirect_request(self, *_arguments: Any, **_options: Any) -> None:
                return None

        is_local = urlsplit(self.url).hostname in _LOOPBACK
        return build_opener(NoRedirects, ProxyHandler({} if is_local else None))

    def _refusal(self, error: "HTTPError") -> JobfateError:
        try:
            detail = str(json.load(error)["detail"])
        except (ValueError, KeyError, TypeError):
            return JobfateError(f"{self.url} answered {error.code} {error.reason}. Check the address.")
        return InputError(detail) if error.code in {400, 404} else JobfateError(detail)

    def remember(self) -> None:
        write_private(login_file(), json.dumps({"url": self.url, "token": self.token}).encode())


def login_file() -> Path:
    return user_config_path("jobfate") / "login.json"


def chosen_server(url: str | None, home_is_named: bool) -> Server | None:
    """Without a named home, JOBFATE_SERVER or the last login counts too. A login's token goes only to its server."""
    try:
        login = dict(json.loads(login_file().read_text()))
    except (OSError, ValueError, TypeError):
        login = {}
    url = url or (None if home_is_named else os.environ.get("JOBFATE_SERVER") or login.get("url"))
    if not url:
        return None
    is_same = str(login.get("url")).rstrip("/") == url.rstrip("/")
    return Server(url, os.environ.get("JOBFATE_TOKEN", "").strip() or (login.get("token", "") if is_same else ""))
