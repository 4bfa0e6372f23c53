"""The `rng=` argument (Scientific Python's SPEC 7), and keys for the compiled random streams."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_generator(rng: Any) -> np.random.Generator:
    """A generator as it is, or a new one from a seed (None asks the operating system)."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"rng must be None, a non-negative whole seed or a numpy.random.Generator: {error}"
        ) from None


def draw_key(rng: Any) -> NDArray[np.uint64]:
    """256 bits from `rng`, from which replicate i derives stream i wherever it runs."""
    return as_generator(rng).integers(2**64, size=4, dtype=np.uint64)


def replicate_generator(key: NDArray[np.uint64], index: int) -> np.random.Generator:
    """A NumPy generator of its own for replicate `index`, for work that runs in Python."""
    return np.random.default_rng(np.random.SeedSequence(key.tolist(), spawn_key=(index,)))
