from rhs_fast._core.waiting.binned import BinnedLaws
from rhs_fast._util.types import Floats, Ints, Seed

class Stratifier:
    def __init__(self, table: BinnedLaws, needed: int, rng: Seed) -> None: ...
    def draw(
        self, parents: Ints, weights: Floats, bounds: Ints, size: float, floor: float, most: float
    ) -> tuple[Ints, Ints, Floats, float]: ...
