"""Starts the dashboard."""

import os
import socket
import sys
import threading
import time
import tomllib
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import Route
from threadpoolctl import threadpool_limits

from ..core.access.viewer import ANYONE, OPERATOR
from ..core.errors import JobfateError
from ..core.jobs.filters import JobFilter
from ..core.runtime.centre import Centre
from ..core.services.models.training import keep_trained
from ..core.services.usage import overview
from ..core.store.files import write_private
from .api.routes import routes
from .auth.config import AuthConfig, oidc_secrets
from .auth.cookie import cookie_secret
from .auth.middleware import AuthMiddleware
from .ui.links import URL_PATHS
from .ui.session import ROOT, use_centre
from .ui.shell import shell_routes

FIRST_PORT = 8501

_PORTS_TRIED = 100
_FIRST_PAGE_S = 6
# A page gives up the interpreter at every query. With Python's 5 ms, one busy thread would slow it several times.
_THREAD_TURN_S = 0.001
_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "::1"]
_EVERY_ADDRESS = {"0.0.0.0", "::"}


def serve(
    centre: Centre, door: AuthConfig, host: str, port: int | None, open_browser: bool, announce: Callable[[str], None]
) -> None:
    """Serve until interrupted. `announce` gets the address once it answers."""
    port, settings = _free_port(host, port), centre.settings
    name = socket.gethostname() if host in _EVERY_ADDRESS else host
    address = (settings.public_url or f"http://{f'[{name}]' if ':' in name else name}:{port}").rstrip("/")
    address += f"/?token={door.token}" if door.token else "/"

    def when_listening() -> None:
        _await_listener("localhost" if host in _EVERY_ADDRESS else host, port)
        announce(address)
        if open_browser and not settings.public_url:
            _open_in_browser(centre.home, address)
        _warm_up(centre)

    centre.is_shared = door.auth in {"oidc", "proxy"}
    use_centre(centre, door)
    threading.Thread(target=when_listening, daemon=True).start()
    config = dict(_bundled_config()) | {
        "server.address": host,
        "server.port": port,
        "server.baseUrlPath": door.base_path,
        "server.allowedHosts": [*_LOOPBACK_NAMES, name, urlsplit(address).hostname, *settings.allowed_hosts],
        "browser.serverAddress": urlsplit(address).hostname,
    }
    _stay_offline()
    sys.setswitchinterval(_THREAD_TURN_S)
    threadpool_limits(1, "blas")  # its matrices are small, and idle BLAS threads spin on cores that other pages need
    st.App(
        ROOT / "app" / "main.py",
        secrets=oidc_secrets(settings, cookie_secret(centre)) if door.auth == "oidc" else None,
        routes=[
            *routes(centre, door),
            *_sign_in_routes(centre, door),
            *shell_routes(door.base_path, URL_PATHS.values()),
        ],
        middleware=[Middleware(AuthMiddleware, door=door, settings=settings, port=port, centre=centre)],
    ).run(config=config)


def _sign_in_routes(centre: Centre, door: AuthConfig) -> list[Route]:
    if door.auth != "oidc":
        return []
    from .auth.oidc import OidcSignIn  # its library is an extra

    return OidcSignIn(centre, door).routes()


def _bundled_config() -> Iterator[tuple[str, Any]]:
    """The theme and server options, but for those that the operator sets with STREAMLIT_ variables."""

    def flattened(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            yield from (flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)])

    overridden = {name.replace("_", "").lower() for name in os.environ}
    options = flattened(tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text()), "")
    return ((key, value) for key, value in options if f"streamlit{key.replace('.', '')}".lower() not in overridden)


def _stay_offline() -> None:
    """To judge a foreign Origin, Streamlit would ask an outside service for this host's address."""
    from streamlit import net_util

    for look_up in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, look_up, lambda: None)


def _free_port(host: str, wanted: int | None) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + _PORTS_TRIED):
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            fault = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        else:
            return port
    raise JobfateError(f"The server cannot listen on {host}, port {port}: {fault}. Choose another --port or --host.")


def _await_listener(host: str, port: int) -> None:
    while True:
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            return
        time.sleep(0.03)


def _open_in_browser(home: Path, address: str) -> None:
    """Through a private file, since a command line with the token would show in `ps`."""
    if sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ):
        page = home / "open.html"
        write_private(page, f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">'.encode())
        webbrowser.open(page.as_uri())


def _warm_up(centre: Centre) -> None:
    """Work out the first page while the browser loads, and only then train the demo's model."""
    with suppress(JobfateError):  # the page will say it
        overview.findings(centre, ANYONE if centre.is_shared else OPERATOR, JobFilter())
        if centre.is_demo:
            time.sleep(_FIRST_PAGE_S)
            keep_trained(centre)
