"""Exact SHAP values of a forest, for every point of its survival curve at once."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..jobs.arrays import Floats
from .forest import Forest


class CurveExplainer:
    """shap refuses a survival forest, but takes its trees with a curve in each leaf."""

    def __init__(self, forest: Forest) -> None:
        import shap

        trees = [_tree(forest, slice(a, b)) for a, b in pairwise(forest.roots)]
        self._explainer = shap.TreeExplainer({"trees": trees, "input_dtype": np.float32})

    def explain(self, features: Floats) -> tuple[Floats, Floats]:
        """The average curve, and what each feature (rows) adds to it for this job."""
        values = self._explainer.shap_values(features[None].astype(np.float32), check_additivity=False)
        return np.asarray(self._explainer.expected_value), np.asarray(values)[0]


def _tree(forest: Forest, nodes: slice) -> dict[str, Any]:
    return {
        "children_left": forest.left[nodes],
        "children_right": forest.right[nodes],
        "children_default": forest.left[nodes],
        "features": forest.feature[nodes],
        "thresholds": forest.threshold[nodes],
        "values": forest.values[forest.leaf[nodes]].astype(float) / (len(forest.roots) - 1),
        "node_sample_weight": forest.cover[nodes].copy(),
    }
