"""Products with Q that never store it."""

from rhs_fast._core import assembly
from rhs_fast._util.types import Floats
from rhs_fast.chains.settings import STREAM, Settings
from rhs_fast.populations.lattice import Lattice


def product_seconds(lattice: Lattice, workers: int) -> float:
    """A prediction for one product."""
    return STREAM * float(lattice.size) ** 2


class Products:
    """x Q and Q v, where row i of Q is the law of r draws from g[i]."""

    def __init__(self, g: Floats, lattice: Lattice, settings: Settings) -> None:
        self._g, self._lattice = g, lattice

    def left(self, x: Floats) -> Floats:
        return assembly.product(self._g, self._lattice.r, self._lattice.size, x.copy(), True)

    def right(self, v: Floats) -> Floats:
        return assembly.product(self._g, self._lattice.r, self._lattice.size, v.copy(), False)
