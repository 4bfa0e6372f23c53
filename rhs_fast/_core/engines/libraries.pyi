from enum import IntEnum
from typing import Any

from rhs_fast._core.engines.breeding import Breeder
from rhs_fast._core.engines.replacement import StringsRule

class Parents(IntEnum):
    sss = 0
    tournament = 1
    rank = 2
    random = 3
    rws = 4

class MatingRule(StringsRule):
    def __init__(
        self,
        mutator: Breeder,
        mutated: float,
        cuts: int,
        first_cut: int,
        last_cut: int,
        rate: float,
    ) -> None: ...

class DeapRule(MatingRule):
    def __init__(self, tournsize: int, elite: int, *variation: Any) -> None: ...

class PymooRule(MatingRule):
    def __init__(self, offspring: int, distinct: bool, *variation: Any) -> None: ...

class PygadRule(MatingRule):
    def __init__(
        self, way: int, mating: int, entrants: int, elite: int, keep_parents: int, *variation: Any
    ) -> None: ...
