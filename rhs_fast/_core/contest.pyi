from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from rhs_fast._core.breeding import Breeder
from rhs_fast._util.types import Digits, Floats

class Contest(Breeder):
    def __init__(
        self,
        forms: tuple[Any, ...],
        function: Callable[[Digits], Floats],
        offspring: int = 1,
        plus: bool = True,
    ) -> None: ...
    @property
    def error(self) -> BaseException | None: ...

class Cooling(Contest):
    def follow(self, temperatures: ArrayLike, begin: int) -> None: ...
