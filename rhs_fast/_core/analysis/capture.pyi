import numpy as np
from numpy.typing import NDArray

from rhs_fast._core.steps.step import Step

def capture(
    step: Step | None,
    steps: int,
    source: NDArray[np.float64],
    rows: NDArray[np.float64],
    pending: NDArray[np.int64],
    labels: NDArray[np.int64],
    centres: NDArray[np.float64],
    radii: NDArray[np.float64] | None,
    widths: NDArray[np.float64] | None,
    workers: int | None,
) -> None: ...
