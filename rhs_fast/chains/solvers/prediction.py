"""What solving a chain will cost, from its size alone."""

from __future__ import annotations

import math

from rhs_fast.chains.settings import EXTENDED, MULTIPLY, STREAM, Cost, Settings
from rhs_fast.chains.transitions import band
from rhs_fast.chains.transitions.products import product_seconds
from rhs_fast.populations.lattice import Lattice

PRODUCTS = 50  # that the iterative method usually needs
DEPTH = 24  # of its extrapolation
STORED = 13 * 10**7  # entries that it keeps of the groups' images; past that it makes them twice


def group_budget(lattice: Lattice) -> int:
    """How many groups the iterative method may use. Each costs as much as about 100 rows of Q."""
    return max(64, min(max(lattice.size // 16, lattice.n**2), STORED // lattice.size, 600))


def iterative_cost(lattice: Lattice, settings: Settings) -> Cost:
    """Of one solve by aggregation."""
    size, groups = float(lattice.size), min(lattice.size, max(group_budget(lattice), 2 * lattice.n))
    kept = groups * size <= STORED
    small_chain = 5e-3 + 2e-9 * groups * size + EXTENDED * MULTIPLY * groups**3 / 3
    each = product_seconds(lattice, settings) * (1 if kept else 2) + small_chain
    vectors = 2 * DEPTH + 40 + 3 * lattice.n + groups * kept
    return Cost("iterative", PRODUCTS * each, 8 * size * vectors + 64.0 * groups**2)


def lattice_costs(lattice: Lattice, settings: Settings) -> tuple[Cost, Cost]:
    """Of elimination and of the iterative method, if the walk can visit every state."""
    if lattice.log_size > 200:
        return Cost("elimination", math.inf, math.inf), Cost("iterative", math.inf, math.inf)
    size = float(lattice.size)
    if lattice.n == 2:
        reach = band.half_width(lattice.r)
        terms, width = size * reach**2, min(size, 2.6 * reach + 256)
    else:
        terms, width = size**3 / 3, size
    seconds = (terms * MULTIPLY + 4 * size * width * STREAM) / settings.workers
    direct = Cost("elimination", seconds, 8 * size * (width + 3 * lattice.n))
    return direct, iterative_cost(lattice, settings)
