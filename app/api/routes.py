"""The routes beside the pages: the API, `/healthz` and `/metrics`."""

from functools import cache

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from ...core.errors import JobfateError
from ...core.services.centre import Centre
from ...core.services.viewer import ForbiddenError
from ..auth.door import Door
from .access import Access


def routes(centre: Centre, door: Door) -> list[BaseRoute]:
    access = Access(centre, door)

    @cache
    def loaded_api() -> ASGIApp:
        """Loading its library would hold up the first page."""
        from .v1 import api

        return api(centre, access)

    async def v1(scope: Scope, receive: Receive, send: Send) -> None:
        await (await run_in_threadpool(loaded_api))(scope, receive, send)

    def health(_request: Request) -> Response:
        try:
            centre.database.version()
        except JobfateError:
            return JSONResponse({"status": "the database does not answer"}, 503)
        return JSONResponse({"status": "ok"})

    def metrics(request: Request) -> Response:
        from .metrics import exposition

        try:
            return exposition(centre, access.viewer_of(request))
        except ForbiddenError as error:
            return JSONResponse({"detail": str(error)}, 403)
        except JobfateError as error:
            return JSONResponse({"detail": str(error)}, 503)

    base = door.base_path
    return [Mount(f"{base}/api/v1", v1), Route(f"{base}/healthz", health), Route(f"{base}/metrics", metrics)]
