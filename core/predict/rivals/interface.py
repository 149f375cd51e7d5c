"""What every compared model is: a function from training jobs and test jobs to a forecast."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats
from ..runtime.features import Sample
from ..runtime.targets import horizon_s, quantile_share


@dataclass(frozen=True)
class Forecast:
    """`figures` has `median_s`, NaN where the model abstains, and whatever else the model gives."""

    figures: pd.DataFrame
    curves: Floats | None = None

    @classmethod
    def of_runtimes(cls, test: Sample, predicted_s: Floats) -> "Forecast":
        return cls(pd.DataFrame({"median_s": np.clip(predicted_s, 0, horizon_s(test.jobs))}, test.jobs.index))

    @classmethod
    def of_curves(cls, test: Sample, curves: Floats) -> "Forecast":
        """From the chances of passing each of SHARES."""
        quantiles = {"median_s": 0.5, "p90_s": 0.9, "p95_s": 0.95}
        figures = {name: quantile_share(curves, q) * horizon_s(test.jobs) for name, q in quantiles.items()}
        return cls(pd.DataFrame(figures | {"timeout_probability": curves[:, -1]}, test.jobs.index), curves)


Rival = Callable[[Sample, Sample], Forecast]
