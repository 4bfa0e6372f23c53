"""The law of the next generation: r·τ(p) is multinomial with probabilities G(p) (§4.1).

Thm 1: P(τ(p) = q) = r! ∏ G(p)_j^(r q_j) / (r q_j)!, about exp(-r·discrepancy - dispersion).
Thm 3: E‖τ(p) - G(p)‖² = (1 - ‖G(p)‖²) / r.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.populations import law
from rhs_fast._core.runtime.vectors import as_weights
from rhs_fast._util.checks import flag, optional_time, whole
from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.interrupts import row_slices
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats, Ints
from rhs_fast.populations.counts import as_counts, as_point
from rhs_fast.populations.lattice import Lattice
from rhs_fast.populations.types import (
    HeuristicLike,
    population_size,
    require_deterministic,
    vector_length,
)


def transition_probability(
    G: HeuristicLike, p: ArrayLike, q: ArrayLike, r: int, log: bool = False, *, t: int | None = None
) -> Any:
    """The probability that population q follows p (Thm 1).

    Parameters
    ----------
    G : Heuristic
        The search.
    p : array_like, shape (..., n)
        The present population: any proportions, or counts that sum to r.
    q : array_like, shape (..., n)
        The next population: counts that sum to r, or proportions that are multiples of 1/r. Batches
        of p and q broadcast.
    r : int
        The population size.
    log : bool
        Whether to return the natural logarithm, which does not underflow.
    t : int, optional
        The generation of p, which a time-dependent G needs.

    Returns
    -------
    float or ndarray
        One value for each pair.

    Raises
    ------
    ValueError
        If p or q is no such population, or G is itself random.
    ConvergenceError
        With `log`, if q has a type whose probability under G(p) has underflowed.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G = rhs.WrightFisher([1, 1])
    >>> print(f"{rhs.transition_probability(G, [2, 2], [4, 0], 4):.4f}")
    0.0625
    """
    r, t = population_size(G, r), optional_time(t)
    require_deterministic(G, "a transition probability")
    point, counts = as_point(p, vector_length(G), r, "p"), as_counts(q, G.n, r, "q")
    g = G.rhs_evaluate(point, t)
    require_memory(counts.nbytes, "comparing the populations", "take them in parts")
    value = law.log_multinomial(counts, g, r)
    if not flag(log, "log"):
        return np.exp(value)
    if np.count_nonzero(impossible := value == -np.inf):
        _refuse_underflow(G, point / point.sum(axis=-1, keepdims=True), counts, impossible, r, t)
    return value


def discrepancy(q: ArrayLike, g: ArrayLike) -> Any:
    """The Kullback-Leibler divergence Σ q ln(q / g), which Thm 1 calls the discrepancy.

    The probability of drawing q from g = G(p) decays as exp(-r · discrepancy).

    Parameters
    ----------
    q, g : array_like, shape (..., n)
        Proportions, or counts with any sum. Batches of the two broadcast.

    Returns
    -------
    float or ndarray
        Infinite where q has a type that g lacks.

    Raises
    ------
    ValueError
        If a row is neither proportions nor counts, or the shapes do not broadcast.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> print(f"{rhs.discrepancy([1, 0], [0.5, 0.5]):.4f}")
    0.6931
    """
    return law.discrepancy(as_weights(q, name="q"), as_weights(g, name="g"))


def dispersion(q: ArrayLike, r: int) -> Any:
    """Thm 1's dispersion of a population: Σ ln c! - c ln c + c over its counts c.

    The paper writes it as Σ ln √(2π r q_j) + 1 / (12 r q_j + θ). It is r for r distinct members,
    and O(ln r) for r equal ones.

    Parameters
    ----------
    q : array_like, shape (..., n)
        Any proportions, or counts that sum to r.
    r : int
        The population size.

    Returns
    -------
    float or ndarray
        One value for each row.

    Raises
    ------
    ValueError
        If a row is neither proportions nor counts that sum to r.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> print(f"{rhs.dispersion([1, 1, 1, 0], 3):.4f}")
    3.0000
    """
    r = whole(r, "r", 1)
    return law.dispersion(as_point(q, -1, r, "q"), r)


def noise(G: HeuristicLike, p: ArrayLike, r: int, *, t: int | None = None) -> Any:
    """The next generation's expected squared distance from G(p): (1 - ‖G(p)‖²) / r (Thm 3).

    Parameters
    ----------
    G : Heuristic
        The search.
    p : array_like, shape (..., n)
        The present population: any proportions, or counts that sum to r.
    r : int
        The population size.
    t : int, optional
        The generation of p, which a time-dependent G needs.

    Returns
    -------
    float or ndarray
        One value for each row of p.

    Raises
    ------
    ValueError
        If p is no such population, or G is itself random.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> print(f"{rhs.noise(rhs.WrightFisher([1, 1]), [0.5, 0.5], 100):.4f}")
    0.0050
    """
    r, t = population_size(G, r), optional_time(t)
    require_deterministic(G, "the sampling noise")
    return variances(G.rhs_evaluate(as_point(p, vector_length(G), r, "p"), t), r).sum(axis=-1)


def variances(g: Floats, r: int) -> Floats:
    """The variance g(1 - g) / r of each type's share of r draws from each normalised row of g."""
    require_memory(3 * g.nbytes, "the variances", "take fewer populations at a time")
    is_most = g > 0.75  # 1 - g would cancel there, so it is the sum of the other entries
    others = np.where(is_most, 0, g).sum(axis=-1, keepdims=True)
    return g * np.where(is_most, others, 1 - g) / r


def covariance(g: Floats, r: int) -> Floats:
    """The covariance of those shares for one g, (diag g - ggᵀ) / r."""
    matrix = np.empty((len(g), len(g)))
    for part in row_slices(*matrix.shape):
        matrix[part] = np.outer(g[part], g) / -r
    np.fill_diagonal(matrix, variances(g, r))
    return matrix


def _refuse_underflow(
    G: HeuristicLike, p: Floats, counts: Ints, impossible: Any, r: int, t: int | None
) -> None:
    """A logarithm of -inf must mean a type that cannot arise, not one that underflowed in G(p)."""
    source = Lattice(G.n, r).nearest(p)
    alike = ((source > 0) == (p > 0)).all(axis=-1) & (np.abs(source / r - p).max(axis=-1) < 1e-12)
    lacking = np.einsum("...j,...j->...", counts > 0, ~G.rhs_support(source, t))
    if np.any(impossible & alike & ~lacking):
        raise ConvergenceError(
            "q has a type whose probability under G(p) is positive but below 1e-323, so the "
            "logarithm cannot be found"
        )
