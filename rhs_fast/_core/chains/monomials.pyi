import numpy as np

from rhs_fast._util.types import Floats, Ints

GROUP: int

class Split:
    def __init__(
        self,
        n: int,
        recipes: np.ndarray,
        pairs: np.ndarray,
        blocks: Ints,
        places: np.ndarray,
        coefficients: Floats,
        length: int,
    ) -> None: ...
    def product(self, g: Floats, vector: Floats, on_left: bool) -> Floats: ...
