from rhs_fast._core.engines.breeding import Breeder
from rhs_fast._core.engines.replacement import CountsRule
from rhs_fast._core.steps.step import Step
from rhs_fast._util.types import Floats

class DrawThenSurvive(CountsRule): ...

class MoranOnCounts(DrawThenSurvive):
    def __init__(self) -> None: ...

class ImitationOnCounts(MoranOnCounts):
    def __init__(self, payoff: Floats, beta: float, mutation: float) -> None: ...

class TruncationOnCounts(DrawThenSurvive):
    def __init__(
        self, fitness: Floats, offspring: int, plus: bool, distinct: bool = False
    ) -> None: ...

class EliteOnCounts(TruncationOnCounts):
    def __init__(self, fitness: Floats, elite: int) -> None: ...

class SelectionOnCounts(DrawThenSurvive):
    def __init__(self, offspring: int, distinct: bool, selection: Step) -> None: ...

class MatingsOnCounts(CountsRule):
    def __init__(self, rule: CountsRule, breeder: Breeder, fitness: Floats, r: int) -> None: ...
