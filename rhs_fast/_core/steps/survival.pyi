from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.types import Floats, Ints

@final
class Survival:
    def __init__(
        self,
        mutation: Any,
        own: ArrayLike,
        levels: ArrayLike,
        names: ArrayLike,
        places: ArrayLike,
        types: int,
        offspring: int,
        plus: bool,
    ) -> None: ...
    def rows(self, members: ArrayLike, room: int) -> tuple[Floats, np.ndarray, Ints]: ...
