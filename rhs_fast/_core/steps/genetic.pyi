from collections.abc import Sequence
from enum import IntEnum
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from rhs_fast._core.steps.step import Step

class SelectionKind(IntEnum):
    NEUTRAL = 0
    PROPORTIONAL = 1
    TOURNAMENT = 2
    RANKING = 3
    KEEP_FIRST = 4
    DROP_FIRST = 5

class CrossoverKind(IntEnum):
    NO_CROSSOVER = 0
    CUTS = 1
    MASKS = 2
    CHAIN = 3
    POOL = 4

@final
class GeneticStep(Step):
    def __init__(
        self,
        sizes: tuple[int, ...],
        selection: Any = None,
        matrices: Sequence[NDArray[np.float64]] | None = None,
        crossover: Any = None,
    ) -> None: ...
