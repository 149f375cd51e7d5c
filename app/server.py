"""Starts the dashboard."""

import ctypes
import os
import socket
import sys
import threading
import time
import tomllib
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from ..core.errors import JobfateError
from ..core.jobs.filters import JobFilter
from ..core.services import overview
from ..core.services.centre import Centre
from ..core.services.tasks import start_task
from ..core.services.training import trained
from ..core.services.viewer import OPERATOR
from .auth import TokenGate, token_of, write_private
from .session import ROOT, use_centre

FIRST_PORT = 8501

_PORTS_TRIED = 100
_FIRST_PAGE_S = 6
# M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX
_MALLOC_OPTIONS = {-1: 256 << 20, -3: 32 << 20, -8: 1}
_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "::1"]
_EVERY_ADDRESS = {"0.0.0.0", "::"}


def serve(
    centre: Centre, host: str, port: int | None, open_browser: bool, announce: Callable[[str], None], train: bool
) -> None:
    """Serve until interrupted. `announce` gets the address once it answers; `train` sees to a model."""
    port, token = _free_port(host, port), token_of(centre.home)
    name = socket.gethostname() if host in _EVERY_ADDRESS else host
    address = f"http://{f'[{name}]' if ':' in name else name}:{port}/?token={token}"

    def when_listening() -> None:
        _await_listener("localhost" if host in _EVERY_ADDRESS else host, port)
        announce(address)
        if open_browser:
            _open_in_browser(centre.home, address)
        _warm_up(centre, train)

    use_centre(centre)
    threading.Thread(target=when_listening, daemon=True).start()
    hosts = [*_LOOPBACK_NAMES, name, *centre.settings.allowed_hosts]
    config = dict(_bundled_config()) | {
        "server.address": host,
        "server.port": port,
        "server.allowedHosts": hosts,
        "browser.serverAddress": name,
    }
    _stay_offline()
    reuse_memory()
    st.App(ROOT / "app" / "main.py", middleware=[Middleware(TokenGate, token=token, port=port)]).run(config=config)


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


def reuse_memory() -> None:
    """glibc hands every large array back to the system, and fetching it anew takes longer than most sums do."""
    with suppress(OSError, AttributeError):  # another C library
        set_option = ctypes.CDLL("libc.so.6").mallopt
        for option, value in _MALLOC_OPTIONS.items():
            set_option(option, value)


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
        write_private(page, f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">')
        webbrowser.open(page.as_uri())


def _warm_up(centre: Centre, train: bool) -> None:
    """Work out the first page while the browser loads, and only then what later pages need."""
    with suppress(JobfateError):  # the page will say it
        overview.attention(centre, OPERATOR, JobFilter())
        time.sleep(_FIRST_PAGE_S)
        if train and not trained(centre):
            start_task(centre, OPERATOR, "train", {})
    for module in ("sksurv.nonparametric", "shap"):
        import_module(module)
