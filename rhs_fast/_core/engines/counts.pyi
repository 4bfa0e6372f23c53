from collections.abc import Callable
from typing import Any

from rhs_fast._core.engines.engine import Engine
from rhs_fast._core.engines.replacement import CountsRule
from rhs_fast._core.populations.membership import SetProgram
from rhs_fast._core.steps.step import Step
from rhs_fast._util.types import Floats, Ints

def generation_cost(step: Step | None, n: float, r: float) -> float: ...
def uses_blas(step: Step) -> bool: ...
def block_size(step: Step | None, replicates: int) -> int: ...

class CountsEngine(Engine):
    def __init__(
        self,
        plan: Any,
        buffers: Any,
        step: Step | None,
        rule: CountsRule,
        target: SetProgram | None,
        classes: Ints | None,
        fitness: Floats | None,
        fittest: Floats | None,
        rule_cost: float,
        leaps: bool,
    ) -> None: ...
    def draw_from(self, laws: Floats) -> None: ...
    def advance_with(
        self, evaluate: Callable[[Floats, int], Floats], begin: int, end: int
    ) -> None: ...
