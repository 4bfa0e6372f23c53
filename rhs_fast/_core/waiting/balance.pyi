import numpy as np

from rhs_fast._core.waiting.binned import BinnedLaws
from rhs_fast._util.types import Bools, Floats

class Balancer:
    @property
    def factor(self) -> Floats: ...
    def __init__(
        self,
        table: BinnedLaws,
        mass: Floats,
        inside: Bools,
        unseen: float,
        moves: tuple[np.ndarray, ...] | None = None,
        steps: tuple[Floats, ...] | None = None,
    ) -> None: ...
    def sweep(self) -> Floats: ...
