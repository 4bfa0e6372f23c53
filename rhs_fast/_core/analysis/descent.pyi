from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rhs_fast._core.steps.step import Step

VECTORS: int

def descend(
    step: Step | None,
    linearize: Callable[[NDArray[np.float64]], Any],
    path: NDArray[np.float64],
    tolerance: float,
    iterations: int,
    sweeps: bool,
    floor: float,
) -> tuple[NDArray[np.float64], float, bool]: ...
