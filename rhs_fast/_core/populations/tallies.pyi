from collections.abc import Iterable
from typing import Any

import numpy as np

from rhs_fast._util.types import Digits, Ints

def tally_rows(members: Ints, width: int) -> Ints: ...
def distinct_rows(strings: np.ndarray) -> tuple[Ints, Ints]: ...
def by_text(space: Any, batches: Iterable[Digits], counts: list[int]) -> dict[str, int]: ...
