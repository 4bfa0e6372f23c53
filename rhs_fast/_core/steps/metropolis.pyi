from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.engines.walk import Walk
from rhs_fast._core.steps.forms import RatioStep
from rhs_fast._util.types import Floats, Ints

@final
class Metropolis:
    @property
    def n(self) -> int: ...
    @property
    def edges(self) -> int: ...
    @property
    def proposals(self) -> Any: ...
    def __init__(self, objective: Floats, proposals: Any) -> None: ...
    def rows(self, temperature: float) -> tuple[Floats, np.ndarray, Ints]: ...

@final
class MetropolisStep(RatioStep):
    def __init__(self, moves: Metropolis, temperature: float) -> None: ...

@final
class MetropolisWalk(Walk):
    def __init__(
        self, moves: Metropolis, temperatures: ArrayLike, begin: int | None = None
    ) -> None: ...
