from numpy.typing import ArrayLike

from rhs_fast._core.engines.replacement import StringsRule

class TruncationRule(StringsRule):
    def __init__(self, offspring: int, plus: bool) -> None: ...

class MetropolisRule(TruncationRule):
    def __init__(self) -> None: ...
    def follow(self, temperatures: ArrayLike, begin: int) -> None: ...
