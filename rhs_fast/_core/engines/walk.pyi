from typing import Any

from rhs_fast._core.engines.engine import Engine
from rhs_fast._core.populations.choice import Laws
from rhs_fast._util.types import Bools, Floats

class Walk:
    @property
    def end(self) -> int: ...

class MatrixWalk(Walk):
    def __init__(self, matrix: Any, end: int = 0) -> None: ...

class WalkEngine(Engine):
    def __init__(
        self,
        plan: Any,
        buffers: Any,
        start: Laws | None,
        inside: Bools | None,
        fitness: Floats | None,
        fittest: Floats | None,
    ) -> None: ...
    @property
    def walk(self) -> Walk | None: ...
    def follow(self, walk: Walk) -> None: ...
