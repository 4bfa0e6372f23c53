from numpy.typing import ArrayLike

from rhs_fast._core.populations.callback import Callback

class Clauses(Callback):
    def __init__(self, literals: ArrayLike) -> None: ...
