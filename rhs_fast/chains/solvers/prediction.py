"""What solving a chain will cost, from its size alone."""

from __future__ import annotations

import math

from rhs_fast.chains.settings import EXTENDED, MULTIPLY, STREAM, Cost, Settings
from rhs_fast.chains.transitions import band
from rhs_fast.chains.transitions.factorised.factors import Factorisation
from rhs_fast.chains.transitions.products import product_seconds
from rhs_fast.populations.lattice import Lattice

PRODUCTS = 50  # or cycles, that the iterative method usually needs
DEPTH = 24  # of its extrapolation
MOST_GROUPS = 600
STEPS = 3  # of a factorised Q in each cycle, so that its products outweigh the rest of the cycle
STORED = 13 * 10**7  # entries that it keeps of the groups' images; past that it makes them twice


def depth(lattice: Lattice) -> int:
    """How many cycles the extrapolation remembers. Each takes two vectors."""
    return max(8, min(DEPTH, 10**8 // lattice.size))


def group_budget(lattice: Lattice, factors: Factorisation | None = None) -> int:
    """How many groups the iterative method may use.

    Each costs as much as about 100 rows of Q. With factors, it costs one product and one vector.
    """
    if factors is not None:
        return max(2 * lattice.n, min(64, 2 * STORED // lattice.size))
    return max(64, min(max(lattice.size // 16, lattice.n**2), STORED // lattice.size, MOST_GROUPS))


def iterative_cost(
    lattice: Lattice, settings: Settings, factors: Factorisation | None = None
) -> Cost:
    """Of one solve by aggregation."""
    groups = min(lattice.size, max(group_budget(lattice, factors), 2 * lattice.n))
    size = float(lattice.size)
    small_chain = 5e-3 + 2e-9 * groups * size + EXTENDED * MULTIPLY * groups**3 / 3
    if factors is None:
        kept = groups * size <= STORED
        products = PRODUCTS * product_seconds(lattice, settings) * (1 if kept else 2)
        memory = 8 * size * (40 + 3 * lattice.n + groups * kept)
    else:
        products = (groups + PRODUCTS * STEPS) * factors.product_seconds(settings)
        memory = 8 * size * (28 + lattice.n + groups) + factors.bytes
    memory += 16 * size * depth(lattice) + 64.0 * groups**2
    return Cost("iterative", products + PRODUCTS * small_chain, memory)


def lattice_costs(
    lattice: Lattice, settings: Settings, factors: Factorisation | None = None
) -> tuple[Cost, Cost]:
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
    return direct, iterative_cost(lattice, settings, factors)
