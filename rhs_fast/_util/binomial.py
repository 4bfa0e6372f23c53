"""The binomial law, with every entry accurate relative to itself."""

import numpy as np

from rhs_fast._util.types import Floats


def binomial_law(trials: int, hit: float, miss: float) -> Floats:
    """The chance of 0 to `trials` hits. Both chances are given, so neither comes by subtraction.

    Neighbouring entries have a simple ratio. Taken outwards from the mode, the products only fall.
    """
    mode = min(trials, int((trials + 1) * hit / (hit + miss)))
    k = np.arange(trials, dtype=np.longdouble)
    up, down = (trials - k) * hit, (k + 1) * miss
    law = np.ones(trials + 1, np.longdouble)
    law[mode + 1 :] = np.cumprod(up[mode:] / down[mode:])
    law[:mode] = np.cumprod((down[:mode] / up[:mode])[::-1])[::-1]
    return (law / law.sum()).astype(float)
