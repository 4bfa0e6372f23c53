from typing import final

from numpy.typing import ArrayLike

from rhs_fast._core.step import Step

@final
class BeamStep(Step):
    def __init__(
        self,
        starts: ArrayLike,
        children: ArrayLike,
        order: ArrayLike,
        weights: ArrayLike,
        width: int,
    ) -> None: ...
