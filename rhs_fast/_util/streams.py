"""The `rng=` argument (Scientific Python's SPEC 7)."""

from typing import Any

import numpy as np


def as_generator(rng: Any) -> np.random.Generator:
    """A generator as it is, or a new one from a seed (None asks the operating system)."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"rng must be None, a non-negative whole seed or a numpy.random.Generator: {error}"
        ) from None
