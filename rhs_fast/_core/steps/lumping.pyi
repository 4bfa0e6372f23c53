from typing import Any, final

from numpy.typing import ArrayLike

from rhs_fast._core.steps.forms import RatioStep
from rhs_fast._core.steps.step import Step

@final
class RowsStep(RatioStep):
    def __init__(self, matrix: Any, scale: float = ...) -> None: ...

@final
class LumpedStep(Step):
    def __init__(self, fine: Step, n: int, classes: ArrayLike, within: ArrayLike) -> None: ...
