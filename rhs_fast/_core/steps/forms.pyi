from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rhs_fast._core.steps.step import Step

def quadratic_forms(
    triangle: ArrayLike, orders: ArrayLike, p: ArrayLike
) -> NDArray[np.float64]: ...

class RatioStep(Step):
    def __init__(self, n: int) -> None: ...

@final
class DenseStep(RatioStep):
    def __init__(self, matrix: ArrayLike, for_batches: Step | None = None) -> None: ...

@final
class SparseStep(RatioStep):
    def __init__(self, matrix: Any) -> None: ...

@final
class DiploidStep(RatioStep):
    def __init__(
        self, fitness: ArrayLike, keep: float, parts: ArrayLike, weights: ArrayLike, neutral: Step
    ) -> None: ...
