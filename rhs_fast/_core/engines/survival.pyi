from numpy.typing import ArrayLike

from rhs_fast._core.engines.breeding import Breeder
from rhs_fast._core.engines.replacement import StringsRule

MOST_STEADY: int

class EliteRule(StringsRule):
    def __init__(self, elite: int) -> None: ...

class MoranRule(StringsRule): ...

class TruncationRule(StringsRule):
    def __init__(
        self, offspring: int, plus: bool, distinct: bool = False, together: bool = False
    ) -> None: ...

class SteadyRule(TruncationRule):
    def __init__(self, offspring: int) -> None: ...

class SelectionRule(TruncationRule):
    def __init__(self, offspring: int, distinct: bool, selector: Breeder) -> None: ...

class MetropolisRule(MoranRule):
    def follow(self, temperatures: ArrayLike, begin: int) -> None: ...
