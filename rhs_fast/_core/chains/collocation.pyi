from typing import Any

import numpy as np

from rhs_fast._util.types import Floats, Ints

class CollocationRows:
    def __init__(self, grid: Any, depth: float, rules: Floats) -> None: ...
    def fill(
        self,
        laws: Floats,
        own: Ints,
        columns: Ints,
        exits: Floats,
        values: Floats,
        indices: np.ndarray,
        ends: Ints,
        r: float,
    ) -> int: ...
