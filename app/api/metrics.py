"""Gauges for Prometheus. None of them names a person."""

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Gauge, generate_latest
from starlette.responses import Response

from ...core.services.centre import Centre
from ...core.services.monitoring import readings
from ...core.services.viewer import Viewer


def exposition(centre: Centre, viewer: Viewer) -> Response:
    registry, gauges = CollectorRegistry(), {}
    for name, meaning, labels, value in readings(centre, viewer):
        if name not in gauges:
            gauges[name] = Gauge(f"jobfate_{name}", meaning, list(labels), registry=registry)
        (gauges[name].labels(**labels) if labels else gauges[name]).set(value)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
