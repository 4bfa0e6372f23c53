import numpy as np

from rhs_fast._util.types import Floats, Ints

def dense(
    g: Floats,
    r: int,
    size: int,
    coefficients: Floats | None,
    out: Floats,
    workers: int,
    columns: Ints | None = None,
    lo: Ints | None = None,
    hi: Ints | None = None,
) -> None: ...
def count(
    g: Floats, r: int, size: int, coefficients: Floats | None, cutoff: float, workers: int
) -> Ints: ...
def store(
    g: Floats,
    r: int,
    size: int,
    coefficients: Floats | None,
    cutoff: float,
    offsets: Ints,
    values: Floats,
    indices: np.ndarray,
    workers: int,
) -> None: ...
def product(g: Floats, r: int, size: int, vector: Floats, on_left: bool) -> Floats: ...
