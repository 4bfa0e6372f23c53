from collections.abc import Callable
from typing import Any

import numpy as np

from rhs_fast._util.types import Floats, Ints

def repeat_step(
    step: Callable[..., Any],
    parents: Ints,
    r: int,
    rng: np.random.Generator,
    read: Callable[[Any], Ints],
    out: Floats,
) -> None: ...
def moments(counts: Floats) -> Floats: ...
def inverse_inclusion(p: Floats, r: float, absent: bool) -> Floats | None: ...
