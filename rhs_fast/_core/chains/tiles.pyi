from collections.abc import Callable

from rhs_fast._util.types import Floats

class Tiles:
    def __init__(self, size: int, fill: Callable[[Floats], None]) -> None: ...
    def advance(self, x: Floats, steps: int, is_law: bool = True) -> Floats: ...
