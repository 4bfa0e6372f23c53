from typing import Any

from rhs_fast._util.types import Floats, Ints

def monomials(
    g: Floats, r: int, places: Ints, lo: Ints, hi: Ints, out: Any, workers: int
) -> None: ...
def binomials(
    g: Floats, r: int, counts: Ints, lo: Ints, hi: Ints, out: Any, workers: int
) -> None: ...
