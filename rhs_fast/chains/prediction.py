"""What solving a chain will cost, from its size alone."""

from __future__ import annotations

import math

from rhs_fast.chains import band
from rhs_fast.chains.products import product_seconds
from rhs_fast.chains.settings import MULTIPLY, STREAM, Cost, Settings
from rhs_fast.populations.lattice import Lattice

PRODUCTS = 60  # that the iterative method usually needs


def lattice_costs(lattice: Lattice, settings: Settings) -> tuple[Cost, Cost]:
    """Of elimination and of the iterative method, if the walk can visit every state."""
    if lattice.log_size > 200:
        return Cost("elimination", math.inf, math.inf), Cost("iterative", math.inf, math.inf)
    size, workers = float(lattice.size), settings.workers
    table = 20 * size * lattice.n
    if lattice.n == 2:
        reach = band.half_width(lattice.r)
        terms, width = size * reach**2, min(size, 2.6 * reach + 256)
    else:
        terms, width = size**3 / 3, size
    direct = (terms * MULTIPLY + 4 * size * width * STREAM) / workers
    iterative = PRODUCTS * product_seconds(lattice, workers)
    return Cost("elimination", direct, table + 8 * size * width), Cost(
        "iterative", iterative, table + 2500 * size
    )
