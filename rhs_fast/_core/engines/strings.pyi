from collections.abc import Callable
from typing import Any

import numpy as np

from rhs_fast._core.engines.breeding import Breeder, Packing
from rhs_fast._core.engines.engine import Engine
from rhs_fast._core.engines.idle import Mutants
from rhs_fast._core.engines.replacement import StringsRule
from rhs_fast._core.populations.choice import Laws
from rhs_fast._core.populations.membership import SetProgram
from rhs_fast._util.types import Floats, Ints

LARGEST_POPULATION: int
NOT_FINITE: str

def word_rows(rows: int, words: int) -> np.ndarray: ...

class Classifier:
    def __init__(
        self,
        packing: Packing,
        width: int,
        ones: bool = False,
        fitness: Floats | None = None,
        table: Ints | None = None,
    ) -> None: ...
    def counts(self, state: np.ndarray, room: int, sizes: Ints | int) -> Ints: ...

class StringsEngine(Engine):
    @property
    def rule(self) -> StringsRule: ...
    def __init__(
        self,
        plan: Any,
        buffers: Any,
        breeder: Breeder,
        rule: StringsRule,
        cost: float,
        start: Laws | str | None,
        sought: list[np.ndarray | tuple[float, float]],
        target: SetProgram | None,
        classifier: Classifier | None,
        refuse: Callable[[Floats], None],
        mutants: Mutants | None,
    ) -> None: ...
    def advance_with(
        self, evaluate: Callable[[Any], Any], as_int64: bool, most: int, begin: int, end: int
    ) -> None: ...
