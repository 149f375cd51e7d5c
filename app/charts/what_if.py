"""A scenario beside its baseline."""

from itertools import pairwise

import numpy as np
import plotly.graph_objects as go

from ...core.jobs.clock import DAY_S, HOUR_S, MINUTE_S
from ...core.jobs.units import say_duration
from ...core.services.whatif import WhatIf
from .style import Look, figure

_WAIT_BANDS_S = (0, MINUTE_S, 10 * MINUTE_S, HOUR_S, 6 * HOUR_S, DAY_S, np.inf)


def wait_bands_chart(result: WhatIf, look: Look) -> go.Figure:
    labels = [
        f"up to {say_duration(longest_s)}" if np.isfinite(longest_s) else f"over {say_duration(shortest_s)}"
        for shortest_s, longest_s in pairwise(_WAIT_BANDS_S)
    ]
    bars = [
        go.Bar(
            x=labels,
            y=np.histogram(jobs["wait_s"], _WAIT_BANDS_S)[0] / len(jobs),
            name=name,
            marker={"color": colour, "pattern_shape": pattern, "pattern_solidity": 0.6},
            texttemplate="%{y:.0%}",
            textposition="outside",
            cliponaxis=False,
            hovertemplate="%{y:.1%} wait %{x}",
        )
        for name, jobs, colour, pattern in (
            ("As requested", result.baseline_jobs, look.muted, "/"),
            ("Scenario", result.scenario_jobs, look.accent, ""),
        )
    ]
    return figure(bars, 280, yaxis={"tickformat": ".0%", "title": "Share of jobs"}, xaxis_title="Wait")
