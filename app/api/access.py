"""Whose token a request carries, and whether they have asked too often."""

import math
import threading
import time

from starlette.exceptions import HTTPException
from starlette.requests import Request

from ...core.access.viewer import OPERATOR, Viewer
from ...core.jobs.clock import MINUTE_S
from ...core.runtime.centre import Centre
from ...core.services.admin import tokens
from ..auth.config import AuthConfig, is_secret


class Access:
    """Each user has a bucket of a minute's requests, which refills evenly."""

    def __init__(self, centre: Centre, door: AuthConfig) -> None:
        self._centre, self._door = centre, door
        self._full_again_s: dict[str, float] = {}
        self._lock = threading.Lock()

    def viewer_of(self, request: Request) -> Viewer:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        viewer = OPERATOR if is_secret(token, self._door.token) else tokens.holder(self._centre, token)
        if viewer is None:
            remedy = "Make one under your name in the dashboard, or ask staff for one."
            raise HTTPException(
                401, f"The API token is missing, wrong or expired. {remedy}", {"WWW-Authenticate": "Bearer"}
            )
        if wait_s := self._wait_s(viewer.name):
            raise HTTPException(429, f"Too many requests. Try again in {wait_s} s.", {"Retry-After": str(wait_s)})
        return viewer.with_pseudonyms() if self._door.pseudonyms else viewer

    def _wait_s(self, user: str) -> int:
        now_s, each_s = time.monotonic(), MINUTE_S / self._centre.settings.api_requests_a_minute
        with self._lock:
            full_again_s = max(self._full_again_s.get(user, now_s), now_s) + each_s
            if (excess_s := full_again_s - now_s - MINUTE_S) > 1e-6:
                return math.ceil(excess_s)
            self._full_again_s[user] = full_again_s
            return 0
