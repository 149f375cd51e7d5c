"""`demo` and `serve`."""

from typing import Annotated

import typer

from ...core.services.centre import Centre
from ...core.settings import default_home
from .options import Home, open_centre
from .output import progress_bar, say

Port = Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 8501.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Only print the address.")]


def demo(port: Port = None, host: Host = "127.0.0.1", no_browser: NoBrowser = False, home: Home = None) -> None:
    """Open the dashboard on a synthetic centre, which is kept apart from your own data."""
    from ...core.services.demo import open_demo
    from ..server import reuse_memory

    reuse_memory()
    with progress_bar() as progress:
        centre = open_demo(home or default_home(), progress)
    say(f"The demo's jobs are synthetic. To ask about them here, add: --home {centre.home}")
    _serve(centre, host, port, no_browser, train=True)


def serve(port: Port = None, host: Host = "127.0.0.1", no_browser: NoBrowser = False, home: Home = None) -> None:
    """Open the dashboard on your own data."""
    _serve(open_centre(home), host, port, no_browser)


def _serve(centre: Centre, host: str, port: int | None, no_browser: bool, train: bool = False) -> None:
    from ..server import serve

    def announce(address: str) -> None:
        say(f"\nOpen {address}\n", "bold")
        say("Whoever has this address can see every job. Stop with Ctrl-C.")

    serve(centre, host, port, not no_browser, announce, train)
