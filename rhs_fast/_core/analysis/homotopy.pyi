import numpy as np
from numpy.typing import NDArray

def track(
    T: NDArray[np.float64],
    times: NDArray[np.float64],
    gamma: complex,
    accuracy: float,
    workers: int | None,
) -> NDArray[np.complex128]: ...
