"""The linear noise approximation (Thm 6).

For large r, a population is normal about the flow, with fluctuations of order 1/√r.
One generation adds noise of covariance (diag q - qqᵀ) / r with q = G(p), and the differential J
carries earlier noise along: Σ ← J Σ Jᵀ + noise. About a stable fixed point that recursion has a
limit, the solution of a discrete Lyapunov equation.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.runtime.vectors import as_proportions
from rhs_fast._util.checks import frozen, whole
from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.immutable import Immutable, immutable
from rhs_fast._util.interrupts import in_parts, interruptibly
from rhs_fast._util.memory import require_memory
from rhs_fast._util.streams import as_generator
from rhs_fast._util.types import Floats, Seed
from rhs_fast.populations import law
from rhs_fast.populations.counts import as_point
from rhs_fast.populations.types import (
    HeuristicLike,
    population_size,
    require_deterministic,
    require_homogeneous,
    vector_length,
)

_NEARLY_FIXED = 1e-7  # a step of the flow this small hands over to Newton's method
_SHORT_STEP, _STRIDE = 1e-4, 5e-3  # the longest Newton step, and the usual one along a slow flow
_LONGEST_FLOW = 100_000  # generations
_DOUBLINGS = 39  # so a perturbation must die out within 2^39 generations


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class NormalApproximation(Immutable):
    """The normal law that approximates a population's proportions, with an error o(1) in r.

    `normal_approximation` returns it.

    Attributes
    ----------
    mean : ndarray, shape (n,)
        The flow after that many generations, or the stable point.
    r : int
        The population size.
    generations : int or float
        How many have passed, or inf.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.normal_approximation(rhs.WrightFisher([1, 1]), [0.5, 0.5], 100).variance
    array([0.0025, 0.0025])
    """

    mean: Floats
    r: int
    generations: float
    _covariance: Floats | None  # None after one generation, when the mean determines it

    _built_by = "normal_approximation(...)"

    def __post_init__(self) -> None:
        frozen(self.mean)

    @property
    def covariance(self) -> Floats:
        """The n × n covariance of the proportions. Its rows sum to 0."""
        if self._covariance is not None:
            return frozen(self._covariance)
        _require_matrices(1, len(self.mean))
        return law.covariance(self.mean, self.r)

    @property
    def variance(self) -> Floats:
        """The variance of each type's proportion."""
        if self._covariance is None:
            return law.variances(self.mean, self.r)
        return np.maximum(self._covariance.diagonal(), 0)

    @property
    def std(self) -> Floats:
        """The standard deviation of each type's proportion."""
        return np.sqrt(self.variance)

    def sample(self, size: int | None = None, rng: Seed = None) -> Floats:
        """Draw proportions from this law.

        Parameters
        ----------
        size : int, optional
            The number of draws. By default one, with no leading axis.
        rng : int, numpy.random.Generator or None
            The seed or generator.

        Returns
        -------
        ndarray, shape (size, n) or (n,)
            Rows sum to 1, but need not be on the lattice or non-negative.

        Raises
        ------
        TooLargeError
            If the result does not fit in memory.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> law = rhs.normal_approximation(rhs.WrightFisher([1, 1]), [0.5, 0.5], 100)
        >>> law.sample(3, rng=0).shape
        (3, 2)
        """
        n, rows = len(self.mean), () if size is None else (whole(size, "size"),)
        require_memory(8 * n * math.prod(rows), "the sample", "draw it in parts")
        generator, z = as_generator(rng), np.empty((*rows, n))
        for part in in_parts(z.reshape(-1, n)):
            generator.standard_normal(out=part)
            if self._covariance is None:
                part *= np.sqrt(self.mean / self.r)
                part += self.mean * (1 - part.sum(axis=1, keepdims=True))
            else:
                np.add(part.dot(self._root), self.mean, out=part)
        return z

    @cached_property
    def _root(self) -> Floats:
        """R with RᵀR the covariance. It comes from the correlations, so rare types keep scale."""
        _require_matrices(6, len(self.mean))
        scale = np.where(self.std > 0, self.std, 1)
        values, vectors = interruptibly(np.linalg.eigh, self.covariance / scale / scale[:, None])
        root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * self.std
        return root - self.mean * root.sum(axis=1, keepdims=True)

    def __repr__(self) -> str:
        mean, std = (np.array2string(x, precision=4, threshold=8) for x in (self.mean, self.std))
        return (
            f"NormalApproximation(r={self.r}, generations={self.generations}, "
            f"mean={mean}, std={std})"
        )


def normal_approximation(
    G: HeuristicLike, p: ArrayLike, r: int, generations: float = 1, *, t: int = 0
) -> NormalApproximation:
    """The linear noise approximation to the law of a later population (Thm 6).

    It is good only where r is so large that the fluctuations stay where G is nearly linear.

    Parameters
    ----------
    G : Heuristic
        The search.
    p : array_like, shape (n,)
        The present population: any proportions, or counts that sum to r.
    r : int
        The population size.
    generations : int or inf
        How many pass. inf gives the steady fluctuations about the stable point that the flow from p
        approaches.
    t : int
        The generation of p, for a time-dependent G.

    Returns
    -------
    NormalApproximation

    Raises
    ------
    ValueError
        If p is not one population, G is itself random or has no differential on the way, or the
        fluctuations grow without limit.
    ConvergenceError
        For inf, if the flow from p does not settle.
    TooLargeError
        Beyond one generation, if five n × n matrices do not fit in memory.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> law = rhs.normal_approximation(rhs.WrightFisher([1, 1]), [0.5, 0.5], 10_000, 4)
    >>> law.std.round(4)
    array([0.01, 0.01])
    """
    r, t = population_size(G, r), whole(t, "t")
    require_deterministic(G, "the normal approximation")
    x = as_proportions(as_point(p, vector_length(G), r, "p"))
    if x.ndim != 1:
        raise ValueError(f"p must be one population, not an array of shape {x.shape}")
    if isinstance(generations, float | np.floating) and generations == math.inf:
        require_homogeneous(G, "the fluctuations about a stable point")
        _require_matrices(5, G.n)
        x = _limit_of_flow(G, x)
        return NormalApproximation(x, r, math.inf, _steady_covariance(G.jacobian(x), x, r))
    steps = whole(generations, "generations")
    if steps == 1:
        return NormalApproximation(G.rhs_evaluate(x, t), r, 1, None)
    _require_matrices(5, G.n)
    covariance, noisy = np.zeros((G.n, G.n)), False
    for step in range(steps):
        if noisy := noisy or bool(covariance.any()):  # until then, G needs no differential
            differential = G.rhs_linearize(x, t + step)
            x, covariance = differential.value, differential.jvp(differential.jvp(covariance).T)
        else:
            x = G.rhs_evaluate(x, t + step)
        covariance = covariance + law.covariance(x, r)
        if not np.vdot(covariance, covariance) < 1e300:
            raise ValueError(
                f"the flow from p is unstable: by generation {step + 1} the fluctuations have "
                "grown past any meaning. Use simulate or Chain"
            )
    return NormalApproximation(x, r, steps, (covariance + covariance.T) / 2)


def _require_matrices(count: int, n: int) -> None:
    instead = "use a quotient, or one generation's std"
    require_memory(8 * count * n * n, f"a covariance over {n:,} types", instead)


def _limit_of_flow(G: HeuristicLike, x: Floats) -> Floats:
    """Follow the flow until it has nearly stopped, then solve for the fixed point there."""
    for _ in range(_LONGEST_FLOW):
        x, before = G.rhs_evaluate(x, None), x
        if np.abs(x - before).max() < _NEARLY_FIXED:
            break
    else:
        raise ConvergenceError(
            f"the flow from p has not settled in {_LONGEST_FLOW:,} generations: give a stable "
            "fixed point as p"
        )
    for _ in range(1000):
        residual = G.rhs_evaluate(x, None) - x
        if np.abs(residual).max() <= 1e-15:
            break
        x = np.maximum(x + _step_along_flow(G.jacobian(x), residual), 0) * (x > 0)
        x /= x.sum()
    if not np.abs(residual).max() <= 1e-12:
        raise ConvergenceError(
            "the flow from p stalls where there is no fixed point: give one as p"
        )
    for _ in range(1000):  # Newton's absolute error hides the rare types, which the flow restores
        x, before = G.rhs_evaluate(x, None), x
        if (np.abs(x - before) <= 1e-14 * x).all() or np.abs(x - before).max() > 1e-12:
            break
    return x


def _step_along_flow(J: Floats, residual: Floats) -> Floats:
    """Newton's step if it is short. Otherwise an implicit Euler step, which stays in the basin."""
    identity = np.eye(len(J))
    step = interruptibly(np.linalg.lstsq, identity - J, residual)[0]
    if np.abs(step).max() < _SHORT_STEP:
        return step
    growth = interruptibly(np.linalg.eigvals, J).real.max() - 1
    rate = max(np.abs(residual).max() / _STRIDE, 2 * growth)  # one over the generations covered
    return interruptibly(np.linalg.solve, (1 + rate) * identity - J, residual)


def _steady_covariance(J: Floats, x: Floats, r: int) -> Floats:
    """Σ_k J^k·noise·J^kᵀ, doubling the number of terms at each step (Smith's method)."""
    covariance = law.covariance(x, r)
    for _ in range(_DOUBLINGS):
        size = np.abs(J).sum(axis=0).max()
        if size < 1e-17:
            return (covariance + covariance.T) / 2
        if size > 1e20:
            break
        covariance += interruptibly(lambda J, C: J @ C @ J.T, J, covariance)
        J = interruptibly(np.matmul, J, J)
    raise ValueError(
        "the flow from p stops at a fixed point that is not stable, so its fluctuations grow "
        "without limit: give a stable one, from stable_points(G)"
    )
