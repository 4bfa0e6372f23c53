from typing import final

import numpy as np

from rhs_fast._util.types import Floats

@final
class Diagonals:
    def __init__(
        self, rows: np.ndarray, ends: np.ndarray, values: Floats, columns: Floats, floor: float = 0
    ) -> None: ...
    def advance(self, x: Floats, steps: int) -> tuple[Floats, Floats]: ...
