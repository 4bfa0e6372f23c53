"""Sparing a run the calls of a Python function on strings that it has just seen.

Most offspring of a genetic algorithm are copies of a recent member. Their values may be reused
only if f is not noisy. Unless the user says so, repeats are evaluated all the same and compared:
every one at first, and a share for ever after. One difference ends the reuse.
"""

import numpy as np

from rhs_fast._util.types import Floats
from rhs_fast.landscapes.function import Argument, FitnessFunction

_ALWAYS_COMPARED = 1024  # repeats
_THEN_ONE_IN = 16


class RecentValues:
    """f for one run, with the values of the last few generations of r members."""

    def __init__(self, f: FitnessFunction, noisy: bool | None, r: int) -> None:
        self.f, self.noisy, self.r = f, noisy, r
        self._new: dict[bytes, float] = {}
        self._old: dict[bytes, float] = {}

    def __reduce__(self) -> tuple[type, tuple[FitnessFunction, bool | None, int]]:
        return RecentValues, (self.f, self.noisy, self.r)

    def __call__(self, digits: np.ndarray) -> Floats:
        f = self.f
        if self.noisy or f.has_varied or f.argument not in (Argument.ARRAY, Argument.LIST):
            return f(digits)
        if len(self._new) > 2 * max(len(digits), self.r):
            self._old, self._new = self._new, {}
        new, old = self._new, self._old
        keys = digits.astype(np.uint8).view(f"V{digits.shape[1]}").ravel().tolist()
        asked, pending, reused = [], set(), {}
        for i, key in enumerate(keys):
            if key in new or key in old or key in pending:
                f.repeats += 1
                is_compared = f.repeats <= _ALWAYS_COMPARED or f.repeats % _THEN_ONE_IN == 0
                if self.noisy is False or not is_compared:
                    reused[i] = key
                    continue
            pending.add(key)
            asked.append(i)
        values = np.empty(len(keys))
        if asked:
            values[asked] = fresh = f(digits[asked])
            for i, value in zip(asked, fresh.tolist(), strict=True):
                if new.setdefault(keys[i], old.get(keys[i], value)) != value:
                    f.has_varied = True
        if reused and f.has_varied:
            values[list(reused)] = f(digits[list(reused)])
        elif reused:
            values[list(reused)] = [
                new[key] if key in new else new.setdefault(key, old[key]) for key in reused.values()
            ]
        return values
