from collections.abc import Sequence

from numpy.typing import ArrayLike

from rhs_fast._util.types import Ints, Seed

def sample(
    p: ArrayLike,
    r: int,
    size: int | Sequence[int] | None = None,
    rng: Seed = None,
    *,
    workers: int | None = None,
) -> Ints: ...
