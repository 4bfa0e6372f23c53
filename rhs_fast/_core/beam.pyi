from collections.abc import Callable
from typing import Any, final

from numpy.typing import ArrayLike

from rhs_fast._core.step import Step
from rhs_fast._util.types import Ints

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

def explore(children: Callable[[Any], Any], nodes: list[Any], most: int) -> tuple[Ints, Ints]: ...
