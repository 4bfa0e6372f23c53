from typing import Any, final

from numpy.typing import ArrayLike

from rhs_fast._core.engines.engine import Engine
from rhs_fast._core.populations.choice import Laws
from rhs_fast._core.populations.membership import SetProgram
from rhs_fast._core.steps.step import Step
from rhs_fast._util.types import Floats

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

@final
class BeamEngine(Engine):
    def __init__(
        self,
        plan: Any,
        buffers: Any,
        step: BeamStep,
        start: Laws | None,
        target: SetProgram | None,
        scores: Floats | None,
    ) -> None: ...
