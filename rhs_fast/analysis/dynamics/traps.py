"""Trapping regions: boxes about a limit, inside which a flow need not be followed further.

A box is relative, entry by entry, since a rare type may be about to invade.

Most built-in heuristics are ratios of polynomials of one degree d with no negative coefficient. Put
ξ = log(x / ω), measured by its range (Hilbert's projective metric). The logarithm of such a
polynomial has a covariance for its second derivative, so G takes ξ to Sξ + r with ‖r‖ ≤ d²‖ξ‖²/8,
where S is dG in these coordinates. If ‖S^t‖ is at most a, and has the sum K over all t, then by
induction every flow from ‖ξ‖ < 2/(aKd²) stays within 2a‖ξ‖, and converges to ω.

Where that proof does not apply, a flow is followed until it cannot be told from a stable limit.
"""

from __future__ import annotations

import math

import numpy as np

from rhs_fast._util.errors import ConvergenceError, NotDifferentiableError, TooLargeError
from rhs_fast._util.types import Bools, Floats
from rhs_fast.analysis.flow.local import SAME
from rhs_fast.analysis.stability.spectrum import spectrum_at
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.capabilities import stages_of
from rhs_fast.heuristics.closed_forms.genetic import CrossingOnes
from rhs_fast.heuristics.genetic.operators.crossover import GenePool
from rhs_fast.heuristics.genetic.operators.selection import Ranking, Tournament
from rhs_fast.heuristics.genetic.sga import Generation

_LARGEST_DENSE = 512
_LARGEST_TENSOR = 16
_ABSENT = 1e-280  # a share that is 0, or too near underflow to be compared relatively


def trap_widths(G: Heuristic, limit: Floats, face: Bools, flows: int) -> Floats | None:
    """How far each entry of a population on `face` may be from the limit, if it is to end there.

    None if the limit is not known to attract its neighbours on that face. The proof of a wide box
    takes products of n × n matrices, so it is tried only if there are enough `flows` to repay it.
    """
    if not face.all() and G.rhs_support(face.astype(float))[~face].any():
        return None
    types, absent = np.flatnonzero(face), face & (limit < _ABSENT)
    try:
        if not absent.any() and len(types) <= min(max(flows, 64), _LARGEST_DENSE):
            radius = _proved_radius(G, limit, types)
            if radius > 2 * SAME:
                return -math.expm1(-radius / 2) * limit
        if not _attracts(G, limit, types):
            return None
    except (NotDifferentiableError, ConvergenceError, TooLargeError):
        return None
    return SAME * limit + (_negligible(G, limit, absent) * absent if absent.any() else 0)


def _restricted_jacobian(G: Heuristic, x: Floats, types: np.ndarray) -> Floats:
    return G.rhs_linearize(x).jvp((types[:, None] == np.arange(G.n)).astype(float))[:, types].T


def _attracts(G: Heuristic, x: Floats, types: np.ndarray) -> bool:
    """Whether x is known to be stable among the populations of these types."""
    if len(types) == G.n:
        return bool(spectrum_at(G, x, few=True).stable)
    if len(types) > _LARGEST_DENSE:
        return False
    return bool(abs(np.linalg.eigvals(_restricted_jacobian(G, x, types))).max() < 1 - 1e-8)


def _negligible(G: Heuristic, x: Floats, absent: Bools) -> float:
    """A share of the absent types that is too small to matter, however fit they are.

    It must leave the other types as they are, and change as a far smaller share does, so that the
    differential, which says that it dies out, describes it.
    """
    for share in 1e-9 ** np.arange(1, 31):
        sizes = share * np.array([[1], [1e-9]])
        starts = x + sizes * absent
        changes = abs(G.orbit(starts / starts.sum(axis=1, keepdims=True), 8) - x)
        growth, least = (changes[..., absent] / sizes).sum(axis=-1).T
        harmless = (changes <= SAME * np.where(absent, 1, x)).all()
        if harmless and np.allclose(growth, least, rtol=1e-4, atol=1e-4):
            return share
    return 2 * _ABSENT


def _proved_radius(G: Heuristic, x: Floats, types: np.ndarray) -> float:
    """A distance from x, in Hilbert's metric, within which every flow converges to it; or 0."""
    degree = _degree(G)
    if degree is None:
        return 0
    # The rows of S sum to 0, so its ∞-norm bounds its effect on a range.
    S = _restricted_jacobian(G, x, types) * x[types] / x[types, None]
    # `largest` and `total` bound the norms of the powers before `power`.
    power, largest, total = S, 1.0, 1.0
    for step in range(64):
        norm = abs(power).sum(axis=1).max()
        if norm <= 0.5:
            return 1.6 * (1 - norm) / (largest * total * degree**2)
        if not largest * total * norm < 1 / SAME:
            break
        if step < 32:
            power, largest, total = power @ S, max(largest, norm), total + norm
        else:
            power, largest, total = power @ power, largest * max(1, norm), total * (1 + norm)
    return 0


def _degree(G: Heuristic) -> int | None:
    """The degree of G as a ratio of polynomials with no negative coefficient, if it is one."""
    degree = 1
    for stage in stages_of(G):
        scheme = stage.rhs_algebra.selection
        if stage.rhs_algebra.is_linear:
            continue
        if isinstance(scheme, Tournament):
            degree *= scheme.size
        elif isinstance(scheme, Ranking):
            degree *= 2
        elif scheme is not None or stage.rhs_algebra.smoothness() is False:
            return None
        elif isinstance(stage, Generation):
            degree *= stage.landscape.length if isinstance(stage.rhs_crossing, GenePool) else 2
        elif isinstance(stage, CrossingOnes):
            degree *= stage.n - 1 if isinstance(stage.rhs_crossing, GenePool) else 2
        elif stage.n <= _LARGEST_TENSOR and stage.rhs_algebra.quadratic_form() is not None:
            degree *= 2
        else:
            return None
    return degree
