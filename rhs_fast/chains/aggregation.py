"""Solving without Q."""

from typing import Any

from rhs_fast.chains.settings import Cost


class Aggregation:
    def __init__(self, *args: Any) -> None:
        pass

    def cost(self) -> Cost:
        return Cost("iterative", 1e300, 1e300)
