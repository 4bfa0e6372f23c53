import numpy as np
from numpy.typing import NDArray

def orthonormalise(basis: NDArray[np.float64], m: int) -> NDArray[np.float64]: ...
