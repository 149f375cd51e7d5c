"""A survival forest as plain arrays: quick to ask, and stored without pickle."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..jobs.arrays import Floats, Ints, compiled
from .targets import SHARES

_RSF_TREES = 30
_RSF_JOBS = 6000
_RSF_LEAF_JOBS = 10


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees in a row. Tree `i` has nodes `roots[i]` to `roots[i + 1]`."""

    roots: Ints
    left: Ints  # counted from the tree's root; -1 at a leaf
    right: Ints
    feature: Ints
    threshold: Floats
    cover: Floats  # the weight of the training jobs that passed
    leaf: Ints  # the node's row in `values`
    values: Floats  # the chance of lasting beyond each of SHARES

    @classmethod
    def of_trees(cls, trees: Iterable[tuple[Any, Floats]]) -> "Forest":
        """From scikit-learn trees, each with the values of its nodes."""
        fitted, node_values = zip(*trees, strict=True)

        def joined(attribute: str, kind: type) -> Any:
            return np.concatenate([getattr(tree, attribute) for tree in fitted]).astype(kind)

        is_leaf = joined("children_left", np.int32) < 0
        return cls(
            roots=np.append(0, np.cumsum([tree.node_count for tree in fitted])),
            left=joined("children_left", np.int32),
            right=joined("children_right", np.int32),
            feature=joined("feature", np.int32),
            threshold=joined("threshold", np.float64),
            cover=joined("weighted_n_node_samples", np.float64),
            leaf=np.maximum(np.cumsum(is_leaf) - 1, 0).astype(np.int32),
            values=np.concatenate(node_values)[is_leaf].astype(np.float32),
        )

    def predict(self, features: Floats) -> Floats:
        """The mean of the trees' values for each row."""
        rows = np.ascontiguousarray(features, np.float32)
        return _mean_of_leaves(
            rows, self.roots, self.left, self.right, self.feature, self.threshold, self.leaf, self.values
        )


@compiled
def _mean_of_leaves(
    rows: Floats, roots: Ints, left: Ints, right: Ints, feature: Ints, threshold: Floats, leaf: Ints, values: Floats
) -> Floats:
    total = np.zeros((len(rows), values.shape[1]))
    for root in roots[:-1]:
        for row in range(len(rows)):
            node = root
            while left[node] >= 0:
                node = root + (left[node] if rows[row, feature[node]] <= threshold[node] else right[node])
            for column in range(values.shape[1]):
                total[row, column] += values[leaf[node], column]
    return total / (len(roots) - 1)


def random_survival_forest(features: Floats, share: Floats) -> Forest:
    """scikit-survival's forest (Ishwaran et al., 2008), on the latest of these jobs."""
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    features, step = features[-_RSF_JOBS:], np.searchsorted(SHARES, share[-_RSF_JOBS:])
    # Reaching the limit counts as an event after the last share, which changes no curve up to it.
    model = RandomSurvivalForest(_RSF_TREES, min_samples_leaf=_RSF_LEAF_JOBS, n_jobs=-1, random_state=0)
    model.fit(features, Surv.from_arrays(np.ones(len(step), bool), step + 1.0))
    column = np.searchsorted(model.unique_times_, np.arange(len(SHARES)) + 1, side="right")

    def curves(tree: Any) -> Floats:
        return np.asarray(np.column_stack([np.ones(tree.node_count), tree.value[:, :, 1]])[:, column])

    return Forest.of_trees((tree.tree_, curves(tree.tree_)) for tree in model.estimators_)
