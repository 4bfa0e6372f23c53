from typing import final

from rhs_fast._core.steps.step import Step

@final
class MarginPoolStep(Step):
    def __init__(self, loci: int, rate: float, margin: float) -> None: ...
