"""What a manager can vary."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from ..errors import InputError
from ..jobs.clock import HOUR_S
from .backfill import BACKFILLS
from .engine import Policy
from .orders import ORDER_ALIASES, ORDERS

LIMIT_RULES = {
    "requested": "As requested",
    "predicted": "Predicted",
    "scaled": "Scaled",
    "capped": "Capped",
    "actual": "Actual runtime (the ideal)",
}
QUANTILES = (0.5, 0.9, 0.95)


@dataclass(frozen=True)
class Scenario:
    """The defaults are first-come EASY with the requested limits."""

    limits: str = "requested"
    hard: bool = False  # a predicted limit kills; scaled and capped ones always do
    quantile: float | None = None  # of the predicted runtime
    factor: float = 0.5
    cap_h: float = 24
    order: str = "fcfs"
    backfill: str = "easy"
    guard_h: float | None = None

    def __post_init__(self) -> None:
        order = self.order.lower()
        object.__setattr__(self, "order", ORDER_ALIASES.get(order, order))
        choices: dict[str, Collection[object]] = {"limits": LIMIT_RULES, "order": ORDERS, "backfill": BACKFILLS}
        for name, allowed in {**choices, "quantile": (*QUANTILES, None)}.items():
            if getattr(self, name) not in allowed:
                known = ", ".join(str(choice) for choice in allowed if choice)
                raise InputError(f"There is no {name} {getattr(self, name)!r}. Choose from {known}.")
        for name in ("factor", "cap_h", "guard_h"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be a number above 0, not {value}.")

    @property
    def policy(self) -> Policy:
        return Policy(self.order, self.backfill, (self.guard_h or math.inf) * HOUR_S)

    @property
    def predicted_quantile(self) -> float:
        """A plan can be extended, so the median serves; a limit that kills needs a safe bound."""
        return self.quantile or (QUANTILES[-1] if self.hard else QUANTILES[0])

    @property
    def needs_predictions(self) -> bool:
        return self.limits == "predicted"
