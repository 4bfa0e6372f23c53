from typing import final

from numpy.typing import ArrayLike

from rhs_fast._core.steps.step import Step

class PayoffStep(Step):
    def __init__(self, matrix: ArrayLike) -> None: ...

@final
class ExponentialStep(PayoffStep):
    def __init__(self, matrix: ArrayLike) -> None: ...

@final
class ImitationStep(PayoffStep):
    def __init__(self, matrix: ArrayLike, mutation: float) -> None: ...
