from typing import Any

import numpy as np

from rhs_fast._util.types import Ints

class Edges:
    offsets: Ints
    ends: np.ndarray
    weights: Any
    size: int
    def __init__(self, offsets: np.ndarray, ends: np.ndarray, weights: Any) -> None: ...
    def scatter(self, x: Any, y: Any) -> None: ...
    def sweep(
        self,
        source: Any,
        leaving: Any,
        solution: Any,
        backward: bool,
        held: np.ndarray | None,
        walls: Ints | None,
    ) -> None: ...
    def likeliest(self, exits: Any) -> Ints: ...
    def lump(self, shapes: Any, labels: Ints, members: Ints, into: Edges | None) -> int: ...
    def balance(self, root: int, solution: Any) -> bool: ...
