"""Sparing a run the calls of a Python function on strings that it has just seen.

Most offspring of a genetic algorithm are copies of a recent member. Their values are reused only
if the user says that f is not noisy, since no sample of repeats can rule out rare noise or drift.
"""

import numpy as np

from rhs_fast._util.types import Floats
from rhs_fast.landscapes.function import Argument, FitnessFunction


class RecentValues:
    """f for one run, with the values of the last few generations of r members."""

    def __init__(self, f: FitnessFunction, noisy: bool | None, r: int) -> None:
        self.f, self.noisy, self.r = f, noisy, r
        self._new: dict[bytes, float] = {}
        self._old: dict[bytes, float] = {}

    def __reduce__(self) -> tuple[type, tuple[FitnessFunction, bool | None, int]]:
        return RecentValues, (self.f, self.noisy, self.r)

    def __call__(self, digits: np.ndarray) -> Floats:
        if self.noisy is not False or self.f.argument not in (Argument.ARRAY, Argument.LIST):
            return self.f(digits)
        if len(self._new) > 2 * max(len(digits), self.r):
            self._old, self._new = self._new, {}
        new, old = self._new, self._old
        keys = digits.astype(np.uint8).view(f"V{digits.shape[1]}").ravel().tolist()
        if asked := {key: i for i, key in enumerate(keys) if key not in new and key not in old}:
            new.update(zip(asked, self.f(digits[list(asked.values())]).tolist(), strict=True))
        return np.array([new[key] if key in new else new.setdefault(key, old[key]) for key in keys])
