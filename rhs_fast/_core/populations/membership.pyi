from enum import IntEnum
from typing import Any, Self

import numpy as np

from rhs_fast._util.types import Bools

class Operation(IntEnum):
    CONTAINS = 0
    NEAR = 1
    NOT = 2
    AND = 3
    OR = 4

class SetProgram:
    def __new__(cls, nodes: list[tuple[Operation, int, Any, float]]) -> Self: ...
    def test(self, counts: np.ndarray, r: int) -> Bools: ...
