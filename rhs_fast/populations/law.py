"""The law of the next generation: r·τ(p) is multinomial with probabilities G(p) (§4.1).

Thm 1: P(τ(p) = q) = r! ∏ G(p)_j^(r q_j) / (r q_j)!, about exp(-r·discrepancy - dispersion).
Thm 3: E‖τ(p) - G(p)‖² = (1 - ‖G(p)‖²) / r.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.populations import law
from rhs_fast._util.checks import flag, optional_time, whole
from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats, Ints
from rhs_fast.populations.counts import as_counts, as_point
from rhs_fast.populations.lattice import Lattice
from rhs_fast.populations.search import Search, admitted_size


def transition_probability(
    G: Search, p: ArrayLike, q: ArrayLike, r: int, log: bool = False, *, t: int | None = None
) -> Any:
    """Thm 1: the probability that population q follows p, or with `log` its natural logarithm.

    q is a population of r members, as counts or proportions, and p is any point of the simplex.
    Batches of the two broadcast. A time-dependent G needs the generation `t` of p.
    """
    r, t = admitted_size(G, r), optional_time(t)
    G._require_deterministic("a transition probability")
    point, counts = as_point(p, G._width(), r, "p"), as_counts(q, G.n, r, "q")
    g = G._evaluate(point, t)
    require_memory(counts.nbytes, "comparing the populations", "take them in parts")
    value = law.log_multinomial(counts, g, r)
    if not flag(log, "log"):
        return np.exp(value)
    if np.count_nonzero(impossible := value == -np.inf):
        _refuse_underflow(G, point / point.sum(axis=-1, keepdims=True), counts, impossible, r, t)
    return value


def discrepancy(q: ArrayLike, g: ArrayLike) -> Any:
    """Thm 1's discrepancy of q from g = G(p): Σ q_j ln(q_j / g_j), over the types present in q.

    It is infinite if q has a type that g lacks. Batches of the two broadcast.
    """
    return law.checked_discrepancy(q, g)


def dispersion(q: ArrayLike, r: int) -> Any:
    """Thm 1's dispersion of a population: Σ ln √(2π r q_j) + 1 / (12 r q_j + θ), with θ exact.

    It is r for r distinct members, and O(ln r) for r equal ones.
    """
    r = whole(r, "r", 1)
    return law.dispersion(as_point(q, -1, r, "q"), r)


def noise(G: Search, p: ArrayLike, r: int, *, t: int | None = None) -> Any:
    """Thm 3: the next generation's expected squared distance from G(p), (1 - ‖G(p)‖²) / r."""
    r, t = admitted_size(G, r), optional_time(t)
    G._require_deterministic("the sampling noise")
    return law.noise(G._evaluate(as_point(p, G._width(), r, "p"), t), r)


def _refuse_underflow(
    G: Search, p: Floats, counts: Ints, impossible: Any, r: int, t: int | None
) -> None:
    """A logarithm of -inf must mean a type that cannot arise, not one that underflowed in G(p)."""
    source = Lattice(G.n, r).nearest(p)
    alike = ((source > 0) == (p > 0)).all(axis=-1) & (np.abs(source / r - p).max(axis=-1) < 1e-12)
    lacking = np.einsum("...j,...j->...", counts > 0, ~G._support(source, t))
    if np.any(impossible & alike & ~lacking):
        raise ConvergenceError(
            "q has a type whose probability under G(p) is positive but below 1e-323, so the "
            "logarithm cannot be found"
        )
