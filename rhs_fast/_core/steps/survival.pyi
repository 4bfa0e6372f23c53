from typing import Any, final

import numpy as np

from rhs_fast._util.types import Floats, Ints

@final
class Survival:
    def __init__(
        self,
        levels: Ints,
        names: Ints,
        places: Ints,
        types: int,
        offspring: int,
        plus: bool,
        elite: int = -1,
    ) -> None: ...
    def of_mutants(
        self, members: Ints, mutation: Any, own: Ints, room: int
    ) -> tuple[Floats, np.ndarray, Ints]: ...
    def of_counts(
        self, counts: Ints, laws: Floats | None, room: int
    ) -> tuple[Floats, np.ndarray, Ints, Floats]: ...
