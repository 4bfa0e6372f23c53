from rhs_fast._util.types import Floats, Ints

def rule(
    cuts: Ints, strides: Ints, margins: Floats, softness: float, room: int
) -> tuple[Ints, Floats]: ...

class Binomials:
    def __init__(self, counts: Ints, log_weights: Floats, r: float) -> None: ...
    def fill(
        self,
        g: Floats,
        columns: Ints,
        lo: Ints,
        hi: Ints,
        mantissa: Floats,
        exponent: Floats | None = None,
    ) -> None: ...
    def row_sums(self, g: Floats, columns: Ints, logs: Floats) -> Floats: ...
    def mixture(self, g: Floats, odds: Floats, logs: Floats) -> Floats: ...
