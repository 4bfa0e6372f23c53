from typing import Any, final

from numpy.typing import ArrayLike

from rhs_fast._core.step import Step

class RatioStep(Step):
    def __init__(self, n: int) -> None: ...

@final
class DenseStep(RatioStep):
    def __init__(self, matrix: ArrayLike) -> None: ...

@final
class SparseStep(RatioStep):
    def __init__(self, matrix: Any) -> None: ...

@final
class DiploidStep(RatioStep):
    def __init__(
        self, fitness: ArrayLike, keep: float, parts: ArrayLike, weights: ArrayLike, neutral: Step
    ) -> None: ...
