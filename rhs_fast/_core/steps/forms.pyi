from typing import final

from numpy.typing import ArrayLike

from rhs_fast._core.steps.step import Step

class RatioStep(Step):
    def __init__(self, n: int) -> None: ...

@final
class DenseStep(RatioStep):
    def __init__(self, matrix: ArrayLike) -> None: ...

@final
class DiploidStep(RatioStep):
    def __init__(
        self, fitness: ArrayLike, keep: float, parts: ArrayLike, weights: ArrayLike, neutral: Step
    ) -> None: ...
