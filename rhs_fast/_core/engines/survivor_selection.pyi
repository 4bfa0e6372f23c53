from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.engines.breeding import Breeder
from rhs_fast._core.engines.engine import Engine
from rhs_fast._util.types import Floats, Ints

class Contest(Breeder):
    def __init__(self, forms: tuple[Any, ...], offspring: int = 1, plus: bool = True) -> None: ...
    @property
    def brood(self) -> int: ...
    def together(
        self,
        engine: Engine,
        state: np.ndarray,
        replicates: Ints,
        t: int,
        evaluate: Callable[[np.ndarray], Floats],
        wide: bool,
    ) -> None: ...

class Cooling(Contest):
    def follow(self, temperatures: ArrayLike, begin: int) -> None: ...
