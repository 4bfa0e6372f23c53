from rhs_fast._util.types import Floats, Ints

LARGEST_R: int

def map_pair(
    x: Floats, n: int, i: int, j: int, matrices: Floats, shape: int, below: Ints, workers: int
) -> None: ...
def horner(
    first: Ints,
    values: Floats,
    below: Ints,
    node: int,
    k: int,
    coefficients: Floats,
    at_leaves: Floats,
    transposed: bool,
) -> None: ...
