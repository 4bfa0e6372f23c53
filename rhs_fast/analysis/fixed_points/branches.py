"""Following one branch of fixed points through a family of heuristics, by pseudo-arclength.

A point of a branch is z = (x, s), where s runs from 0 to 1 over the parameter's values. Each step
goes on along the last chord, and Newton's method returns to the branch at right angles to it, so
that a fold, where s turns back, is like any other point. Far from a fold it holds s still instead,
at one of the given values if it can, since each new s costs a new heuristic.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.errors import ConvergenceError
from rhs_fast._util.types import Floats
from rhs_fast.analysis.fixed_points.find import fixed_point
from rhs_fast.analysis.fixed_points.newton import is_cheap_to_factor, relative_step, root_inside
from rhs_fast.analysis.fixed_points.point import FixedPoint
from rhs_fast.analysis.flow.local import EPSILON, FLOOR, homogeneous, within_support
from rhs_fast.analysis.flow.support_graph import surely_interior
from rhs_fast.heuristics.base import Heuristic

NEUTRAL = 1 + 1e-10  # so that rounding about an eigenvalue that is always 1 is no crossing
_LONGEST_STEP = 0.06
_SHORTEST_STEP = 1e-6
_STRAIGHT = 0.985  # the least cosine between successive chords
_ONWARD = 0.5  # the part of a chord that must lie along s, for s to be held still
_CORRECTIONS = 12  # Newton's iterations, after which a shorter step is the better bet
_MOST_STEPS = 5000
_MOST_CORNERS = 200
_TRACE = 1e-6  # of every type, added to a start so that none has underflowed


class Family:
    """The heuristic at each s. The given values are evenly spaced in s, however they are spaced."""

    def __init__(self, family: Callable[[float], Heuristic], values: Floats) -> None:
        from scipy.interpolate import PchipInterpolator

        self._family, self.values = family, values
        self.nodes = np.linspace(0, 1, len(values))
        self._least, self._most, slopes = values.min(), values.max(), np.diff(values)
        # Without its slopes at the ends, the interpolant may level off there.
        padded = [values[0] - slopes[0], *values, values[-1] + slopes[-1]]
        self._curve = PchipInterpolator(np.arange(-1, len(values) + 1) * self.nodes[1], padded)
        self.at = lru_cache(maxsize=4)(self._build)
        self.n = homogeneous(family(float(values[0])), "continuation").n

    def value(self, s: float) -> float:
        """The parameter at s."""
        node = round(s * (len(self.nodes) - 1))
        if s == self.nodes[node]:
            return float(self.values[node])
        return float(min(max(self._curve(s), self._least), self._most))

    def nodes_between(self, a: float, b: float) -> Floats:
        """The s of each given value strictly between a and b, in order from a."""
        nodes = self.nodes[(self.nodes - a) * (self.nodes - b) < 0]
        return nodes if a < b else nodes[::-1]

    def _build(self, s: float) -> Heuristic:
        try:
            G = homogeneous(self._family(self.value(s)), "continuation")
        except ValueError as error:
            error.add_note(f"continuation calls family between the values too: {self.value(s)!r}")
            raise
        if G.n != self.n:
            raise ValueError(f"the family must keep its {self.n:,} types, but one has {G.n:,}")
        return G


class Bordered:
    """The differential of (x, s) ↦ (G_s(x), s - normal·z), whose fixed point ends a step."""

    def __init__(self, family: Family, z: Floats, normal: Floats, last: Bordered | None) -> None:
        x, s = z[:-1], z[-1]
        self._s: float = s
        self._local, self._normal = within_support(family.at(s), x), normal
        self.value = self._local.value
        # Building a heuristic is dear, so the one of the last iteration gives the slope by s.
        h = 1e-6 * family.nodes[1] * (1 if s < 0.5 else -1)
        if last is not None and abs(last._s - s) < abs(h):
            self._by_s: Floats = last._by_s
        else:
            other = s + h if last is None else last._s
            self._by_s = (family.at(other).rhs_evaluate(x, None) - self.value) / (other - s)

    def jvp(self, v: ArrayLike) -> Floats:
        """J v."""
        v = np.asarray(v)
        image = self._local.jvp(v[..., :-1]) + v[..., -1:] * self._by_s
        return np.concatenate([image, v[..., -1:] - (v @ self._normal)[..., None]], axis=-1)


def moved(z: Floats, step: Floats) -> Floats:
    """z + step, except that a type which would fall by more than half falls geometrically."""
    x, change = z[:-1], step[:-1]
    ratio = np.maximum(change, -50 * x) / np.maximum(x, FLOOR)
    x = np.where(ratio < -0.5, x / 2 * np.exp(np.minimum(2 * ratio + 1, 0)), x + change)
    return np.append(np.maximum(x, 0) / x.sum(), z[-1] + step[-1])


def corrected(family: Family, z: Floats, normal: Floats) -> Floats | None:
    """The point of a branch in the plane through z with this normal, or None."""
    guess, previous, local = z, np.inf, None
    dense = is_cheap_to_factor(family.at(z[-1])) if 0 <= z[-1] <= 1 else False
    for _ in range(_CORRECTIONS):
        if not 0 <= z[-1] <= 1:
            return None
        if not z[:-1].all():
            x = np.where(z[:-1] > 0, z[:-1], family.at(z[-1]).rhs_evaluate(z[:-1], None))
            z = np.append(x / x.sum(), z[-1])
        local = Bordered(family, z, normal, local)
        scale = np.append(np.maximum(z[:-1], local.value) * (z[:-1] > 0), 1)
        residual = np.append(local.value - z[:-1], normal @ (guess - z))
        error = (abs(residual) / np.maximum(scale, FLOOR / EPSILON)).max()
        if error < 2e-14 or previous / 2 < error < 1e-11:
            return z
        previous, step = error, relative_step(local.jvp, scale, residual, dense)
        if not abs(step).max() < 0.5:
            return None
        z = moved(z, step)
    return None


def at_parameter(family: Family, x: Floats, s: float) -> Floats | None:
    """The fixed point near x at exactly s, as a point z."""
    root = root_inside(family.at(s), x)
    return None if root is None else np.append(root, s)


def follow(family: Family, seed: Floats, direction: int) -> tuple[list[Floats], bool]:
    """The points after `seed`, until the branch leaves the range or the simplex, or comes round.

    Also whether it came round.
    """
    points, length, corners = [seed], 1e-4, 0
    chord = np.append(np.zeros(family.n), direction)
    while len(points) < _MOST_STEPS:
        z = points[-1]
        if (z[-1] == 0 and chord[-1] < 0) or (z[-1] == 1 and chord[-1] > 0):
            return points[1:], False
        guess, onward = moved(z, length * chord), abs(chord[-1]) > _ONWARD
        if onward and len(
            passed := family.nodes_between(z[-1] + length * chord[-1] / 4, guess[-1])
        ):
            guess = moved(z, (passed[-1] - z[-1]) / chord[-1] * chord)
            guess[-1] = passed[-1]
        fresh = not chord[:-1].any() and length <= 1e-4  # with no chord to go by yet
        if onward or not 0 < guess[-1] < 1:
            s = float(np.clip(guess[-1], 0, 1))
            root = root_inside(family.at(s), guess[:-1], _CORRECTIONS)
            new = None if root is None else np.append(root, s)
        else:
            new = corrected(family, guess, chord)
        if new is not None:
            distance = np.linalg.norm(new - z)
            turn = (new - z) @ chord / max(distance, FLOOR)
            if distance < _LONGEST_STEP / 4 if fresh else turn > _STRAIGHT:
                if len(points) > 4 and passes(z, new, seed):
                    return [*points[1:], seed], True
                points.append(new)
                chord = (new - z) / distance
                growth = 8 if turn > 0.9999 else 2 if turn > 0.997 else 1
                length = min(distance * growth, _LONGEST_STEP)
                continue
        length /= 3
        if length < _SHORTEST_STEP:  # a corner, or the edge of the simplex
            new = _past_corner(family, z, chord[-1])
            if new is None:
                return points[1:], False
            corners += 1
            if corners > _MOST_CORNERS:
                break
            points.append(new)
            chord, length = np.append(np.zeros(family.n), np.sign(chord[-1])), 1e-4
    raise ConvergenceError(f"a branch of fixed points has not ended after {len(points):,} steps")


def _past_corner(family: Family, z: Floats, direction: float) -> Floats | None:
    """The branch's point just beyond a turn too sharp to follow, or None if it ends there.

    At the error threshold of long strings the turn is sharper than rounding, and Newton's method
    goes straight on, out of the simplex. The flow cannot, so it finds the stable point.
    """
    s = float(np.clip(z[-1] + np.copysign(30 * _SHORTEST_STEP, direction), 0, 1))
    G, new = family.at(s), at_parameter(family, z[:-1], s)
    interior = surely_interior(G)
    if interior and (new is None or _repels(family, new)) and not _repels(family, z):
        with suppress(ConvergenceError):
            new = np.append(fixed_point(G, (1 - _TRACE) * z[:-1] + _TRACE / G.n).point, s)
    if new is None or (_lost_types(z, new) and not interior):
        return None
    # By Perron's theorem there is then one point, so any jump stays on the branch.
    unique = interior and G.rhs_algebra.is_linear
    return new if 0 < np.linalg.norm(new - z) < (np.inf if unique else 0.01) else None


def _repels(family: Family, z: Floats) -> bool:
    return bool((FixedPoint(family.at(z[-1]), z[:-1].copy())._moduli() > NEUTRAL).any())


def passes(a: Floats, b: Floats, z: Floats) -> bool:
    """Whether z lies on the chord from a to b, as nearly as a branch does."""
    along = (z - a) @ (b - a) / ((b - a) @ (b - a))
    miss = np.linalg.norm(a + along * (b - a) - z)
    return bool(0 <= along <= 1 and miss < np.linalg.norm(b - a) / 20)


def _lost_types(z: Floats, new: Floats) -> bool:
    """Whether the step has gone over to a branch in a face of the simplex."""
    return bool(((new[:-1] == 0) & (z[:-1] > 1e-100)).any())
