"""Deciding compatibility and invariance for a heuristic whose types can be listed.

G is compatible if Ξx = Ξy implies ΞG(x) = ΞG(y) (Thm 13), and the representatives of greatest
entropy are invariant if G maps them to themselves (Thm 19). A linear or quadratic G is decided by
finitely many populations, and a composition is proved by its stages (Thm 15). Anything else is
tried on samples, which can refute but not prove. Chances are compared relative to themselves, so a
difference between 1e-30 and 2e-30 counts.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from rhs_fast._util.types import Floats, Ints
from rhs_fast._util.verdict import Verdict
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.levels import BY_STAGES
from rhs_fast.heuristics.stochastic import TINY
from rhs_fast.landscapes.partition import Partition
from rhs_fast.quotients.lumping import (
    after_selection,
    averaging,
    batches,
    indicator,
    mutates_by_class,
    selects_by_class,
    vertices,
)

_EFFORT = 2e9  # rough nanoseconds that one exhaustive test may take
_LARGEST_TABLE = 1 << 25  # elements times classes
_LARGEST_FORM = 128
_SMALL_MATRIX = 256  # types; with more, a few rows are tried before the whole is made

_DIFFER = "two equivalent populations have next generations that are not equivalent"
_EQUITABLE = Verdict(True, True, "equivalent strings have equivalent neighbours")
_EVEN = "the children of any classes are uniform within each class"
_UNEVEN = "a population that is uniform within each class does not stay so"


class Evidence:
    """The tests of one heuristic, at one time, against one partition of its types."""

    def __init__(self, G: Heuristic, partition: Partition, t: int | None = None) -> None:
        self.G, self.partition, self.t, self.n = G, partition, t, G._width()
        self.rng = np.random.default_rng(t or 0)
        self.tolerance = 1e-11 if G._is_linear or G._native is not None else 1e-9
        crossovers = (getattr(stage, "crossover", None) for stage in G._stages())
        self.noise = TINY if all(c is None or c.exact for c in crossovers) else 1e-14

    @cached_property
    def cost(self) -> float:
        """One application of G, in rough nanoseconds."""
        step = self.G._native
        return 1e4 + 20 * self.n if step is None else step.cost + 3 * self.n

    def image(self, x: Floats) -> Floats:
        """ΞG(x)."""
        return self.partition.project(self.G._evaluate(x, self.t))

    def gaps(self, a: Any, b: Any, noise: float = 0) -> Floats:
        """For each pair of rows, dense or sparse, how far they differ beyond rounding."""
        excess = abs(a - b) - self.tolerance * (a + b)
        return (excess * (excess > max(noise, self.noise))).sum(axis=-1)

    def _gaps_to(self, rows: Any, others: Ints) -> Floats:
        """Between each row and another. Dense ones go a few columns at a time, within the cache."""
        if not isinstance(rows, np.ndarray):
            return self.gaps(rows, rows[others])
        gaps, width = np.zeros(self.n), 1 + (1 << 15) // self.n
        for first in range(0, rows.shape[1], width):
            part = rows.T[first : first + width]
            other = part.take(others, axis=1)
            if (part > other * (1 + self.tolerance)).any() or (
                other > part * (1 + self.tolerance)
            ).any():
                gaps += self.gaps(part.T, other.T)
        return gaps

    # Compatibility

    def compatible(self) -> Verdict:
        """Whether G is compatible, with a pair of populations as the witness if not."""
        if len(self.partition) in (1, self.n):
            return Verdict(True, True, "there is one class, or one for each type")
        if selects_by_class(self.G, self.partition):
            return Verdict(True, True, "it selects by a fitness equal within each class (Thm 20)")
        stages = self.G._stages()
        if len(stages) > 1:
            verdicts = [self._of(stage)._proved_compatible() for stage in stages]
            if all(verdicts):
                return BY_STAGES
            for x, y in (v.witness for v in verdicts if v is not None and not v):
                if not self._may_fail and self._refute(x[None], y[None]):
                    return Verdict(False, True, _DIFFER, (x, y))
        verdict = self._decide_compatible()
        return self.sampled_compatible() if verdict is None else verdict

    def _of(self, stage: Heuristic) -> Evidence:
        return Evidence(stage, self.partition, self.t)

    def _proved_compatible(self) -> Verdict | None:
        if selects_by_class(self.G, self.partition):
            return BY_STAGES
        return self._decide_compatible()

    @property
    def _may_fail(self) -> bool:
        """Whether G can be 0/0 on the boundary of the simplex."""
        return any(s._is_linear and s._fertility() is None for s in self.G._stages())

    def _decide_compatible(self) -> Verdict | None:
        partition = self.partition
        if mutates_by_class(self.G, partition):
            return _EQUITABLE
        leader = partition._first[partition.classes]
        if (w := self.G._fertility()) is not None:
            return self._linear(w, leader)
        if self.G._is_linear and self.n * len(partition) <= _LARGEST_TABLE and self._may_fail:
            masses = self.G.matrix().T @ indicator(partition).toarray()
            if not self._gaps_to(masses, leader).any():
                return Verdict(True, True, "equivalent types have equal columns of ΞA")
        form = self._quadratic_form()
        if form is not None and partition._dominates(form[0]):
            pairs = np.array(np.triu_indices(self.n))
            for part in batches(np.arange(pairs.shape[1]), self.n):
                x, y = (self._tally(members[:, part].T) for members in (pairs, leader[pairs]))
                if witness := self._refute(x, y):
                    return Verdict(False, True, _DIFFER, witness)
            if form[0].all():
                return Verdict(True, True, "equivalent pairs of parents have equivalent children")
        return None

    def _quadratic_form(self) -> tuple[Floats, Floats] | None:
        small = self.n <= _LARGEST_FORM and not self._may_fail
        return self.G._quadratic_form() if small else None

    def _linear(self, w: Floats, leader: Ints) -> Verdict | None:
        """Equivalent types need equivalent children, and equal weights unless those are idle."""
        if witness := self._unlike_rows(leader):
            return Verdict(False, True, _DIFFER, witness)
        rows = self.landing
        if rows is None:
            return None
        gaps = self._gaps_to(rows, leader)
        if gaps.any():
            j = gaps.argmax()
            return Verdict(False, True, _DIFFER, tuple(vertices(np.array([leader[j], j]), self.n)))
        uneven = np.abs(w - w[leader]) / np.maximum(np.maximum(w, w[leader]), TINY) / 2
        if uneven.max() > 1e-13:
            # Weights show only in company: try each with the type whose children differ most.
            j = uneven.argmax()
            apart = self._gaps_to(rows, np.full(self.n, j))
            for other in ((apart * (w > 0)).argmax(), apart.argmax()):
                x, y = (self._tally(np.array([[i, other]])) for i in (leader[j], j))
                if witness := self._refute(x, y):
                    return Verdict(False, True, _DIFFER, witness)
            if apart.any():
                return None
        return Verdict(True, True, "G is linear, and equivalent types have equivalent children")

    def _unlike_rows(self, leader: Ints) -> tuple[Floats, ...] | None:
        """Two equivalent types with different children, if a few rows of a dense G show them."""
        if self.n <= _SMALL_MATRIX:
            return None
        for j in self.rng.choice(np.flatnonzero(leader != np.arange(self.n)), 8):
            pair = np.array([leader[j], j])
            if (rows := self.G._vertex_rows(pair, self.t)) is None:
                break
            if self.gaps(*self.partition.project(rows)):
                return tuple(vertices(pair, self.n))
        return None

    @cached_property
    def landing(self) -> Any:
        """Row j is ΞG(e_j), dense or sparse; None if that is too much work."""
        rows = self.G._vertex_matrix(self.t)
        if rows is not None:
            return rows @ indicator(self.partition)
        if self.n * len(self.partition) > _LARGEST_TABLE:
            return None
        table = self.G._landing(self.partition)
        if table is not None or self.n * self.cost > _EFFORT:
            return table
        parts = batches(np.arange(self.n), self.n)
        return np.concatenate([self.image(vertices(part, self.n)) for part in parts])

    def sampled_compatible(self, thorough: bool = True) -> Verdict:
        """Compare the images of equivalent populations, of a few members and of all types."""
        for x, y, noise in self._equivalent_pairs(thorough):
            if witness := self._refute(x, y, noise):
                return Verdict(False, True, _DIFFER, witness)
        return Verdict(True, False, "no sample of equivalent populations tells against it")

    def _equivalent_pairs(self, thorough: bool) -> Iterator[tuple[Floats, Floats, float]]:
        partition, rng = self.partition, self.rng
        order, starts = partition._runs
        sizes = np.diff(starts, append=self.n)
        affordable = int(_EFFORT / 20 / self.cost) if thorough else 0
        if thorough and not self._may_fail:
            for part in batches(rng.permutation(self.n)[: max(4, affordable)], self.n):
                leaders = partition._first[partition.classes[part]]
                yield vertices(leaders, self.n), vertices(part, self.n), 0
            for members in (2, 3, 8):
                classes = rng.integers(len(partition), size=(min(1 + affordable // 8, 64), members))
                for part in batches(classes, self.n):
                    x, y = (order[starts[part] + rng.integers(sizes[part])] for _ in range(2))
                    yield self._tally(x), self._tally(y), 0
        for _ in range(min(2 + affordable // 8, 16)):
            shares = self.random_shares()
            x, y = (self._spread(shares) for _ in range(2))
            yield x[None], y[None], 0 if self.G._native else 1e-15

    def random_shares(self) -> Floats:
        """A population of classes, all present and none negligible."""
        shares = self.rng.lognormal(size=len(self.partition))
        return shares / shares.sum()

    def _spread(self, shares: Floats) -> Floats:
        x = self.rng.lognormal(sigma=3, size=self.n)
        return x * (shares / self.partition.project(x))[self.partition.classes]

    def _tally(self, members: Ints) -> Floats:
        counts = np.zeros((len(members), self.n))
        np.add.at(counts, (np.arange(len(members))[:, None], members), 1)
        return counts

    def _refute(self, x: Floats, y: Floats, noise: float = 0) -> tuple[Floats, Floats] | None:
        """The pair of rows whose images differ most, if any do."""
        gaps = self.gaps(self.image(x), self.image(y), noise)
        worst = gaps.argmax()
        return (x[worst] / x[worst].sum(), y[worst] / y[worst].sum()) if gaps[worst] else None

    # Invariance

    def invariant(self) -> Verdict:
        """Whether the representatives are invariant, with one of them as the witness if not."""
        if len(self.partition) == self.n:
            return Verdict(True, True, "there is one class for each type")
        stages, rest = self.G._stages(), after_selection(self.G, self.partition)[1]
        if rest is not None and rest is not self.G and rest._fertility() is not None:
            return self._of(rest).invariant()  # single classes decide, and selection keeps those
        if len(stages) > 1 and all(self._of(stage)._decide_invariant() for stage in stages):
            return Verdict(True, True, "each of its stages keeps the classes uniform")
        verdict = self._decide_invariant()
        return self.sampled_invariant() if verdict is None else verdict

    def _decide_invariant(self) -> Verdict | None:
        if selects_by_class(self.G, self.partition):
            return Verdict(True, True, "it selects by a fitness equal within each class")
        if mutates_by_class(self.G, self.partition):
            return _EQUITABLE
        classes = len(self.partition)
        if (w := self.G._fertility()) is not None:
            if (witness := self._uneven_class()) is not None:
                return Verdict(False, True, _UNEVEN, witness)
            if self._is_even(w) and (verdict := self._balanced()) is not None:
                return verdict
            members = np.arange(classes)[:, None]
        elif (form := self._quadratic_form()) is not None and form[0].all():
            members = np.transpose(np.triu_indices(classes))
        else:
            return None
        if len(members) * self.cost > _EFFORT:
            return None
        for part in batches(members, self.n):
            shares = sum(vertices(column, classes) for column in part.T) / part.shape[1]
            if (witness := self._uneven(shares)) is not None:
                return Verdict(False, True, _UNEVEN, witness)
        return Verdict(True, True, _EVEN)

    def _uneven_class(self) -> Floats | None:
        """One of the smallest classes, if its rows of a dense G show that it spreads unevenly."""
        if self.n <= _SMALL_MATRIX:
            return None
        partition, left = self.partition, min(self.n // 2, 2 * _LARGEST_TABLE // self.n)
        for c in np.argsort(np.bincount(partition.classes), kind="stable")[:8]:
            x, image = partition._within * (partition.classes == c), np.zeros(self.n)
            if (left := left - int(np.count_nonzero(x))) < 0:
                break
            for part in batches(np.flatnonzero(x), self.n):
                if (rows := self.G._vertex_rows(part, self.t)) is None:
                    return None
                image += x[part] @ rows
            if self.gaps(image, self._evened(image)):
                return x
        return None

    def _is_even(self, w: Floats) -> bool:
        return np.allclose(w, w[self.partition._first][self.partition.classes], 1e-13, 0)

    def _balanced(self) -> Verdict | None:
        """For a linear G: each member of a class must gain, less what it loses, like the others.

        The chance of staying is left out, since beside it a rare move would be lost in rounding.
        """
        from scipy.sparse import csr_array

        partition, classes = self.partition, len(self.partition)
        rows = self.G._vertex_matrix(self.t)
        if rows is None and self.n**2 <= _LARGEST_TABLE // 8:
            rows = csr_array(self.G._evaluate(np.eye(self.n), self.t))
        if rows is None or classes * self.n > 8 * _LARGEST_TABLE:
            return None
        moves = rows.copy()
        moves.data[moves.indices == np.repeat(np.arange(self.n), np.diff(moves.indptr))] = 0
        gains, leaving = averaging(partition) @ moves, moves.sum(axis=1)
        for part in batches(np.arange(classes), self.n):
            x = partition.lift(vertices(part, classes))
            gain, loss = gains[part].toarray(), x * leaving
            gaps = self.gaps(gain + self._evened(loss), loss + self._evened(gain))
            if gaps.any():
                return Verdict(False, True, _UNEVEN, x[gaps.argmax()])
        return Verdict(True, True, _EVEN)

    def _evened(self, x: Floats) -> Floats:
        return self.partition.lift(self.partition.project(x))

    def sampled_invariant(self, thorough: bool = True) -> Verdict:
        """Try single classes and random mixtures."""
        classes = len(self.partition)
        affordable = int(_EFFORT / 20 / self.cost) if thorough else 0
        alone = self.rng.permutation(classes)[: 0 if self._may_fail else affordable]
        trials = [(vertices(part, classes), 0.0) for part in batches(alone, self.n)]
        for _ in range(min(2 + affordable // 8, 16)):
            trials.append((self.random_shares()[None], 0 if self.G._native else 1e-15))
        for shares, noise in trials:
            if (witness := self._uneven(shares, noise)) is not None:
                return Verdict(False, True, _UNEVEN, witness)
        return Verdict(True, False, "no sample of such populations tells against it")

    def _uneven(self, shares: Floats, noise: float = 0) -> Floats | None:
        """The representative whose image is least uniform within the classes, if any is not."""
        x = self.partition.lift(shares)
        image = self.G._evaluate(x, self.t)
        gaps = self.gaps(image, self._evened(image), noise)
        return x[gaps.argmax()] if gaps.any() else None

    def single_is_typical(self) -> bool:
        """Whether a random member of each class has, alone, the children of the whole class."""
        partition = self.partition
        rest = after_selection(self.G, partition)[1]
        w = None if rest is None else rest._fertility()
        if rest is None or (w is not None and self._is_even(w)):
            return True
        if self.G.time_dependent or self._may_fail or self.n * self.cost > _EFFORT:
            return False
        for c in range(len(partition)):
            members = np.flatnonzero(partition.classes == c)
            alone = sum(
                partition._within[part] @ self.G(vertices(part, self.n))
                for part in batches(members, self.n)
            )
            if self.gaps(alone, self.G(partition._within * (partition.classes == c))):
                return False
        return True


def sample_times(G: Heuristic) -> list[int | None]:
    """The generations at which G is tested. A schedule may be a list that ends early."""
    if not G.time_dependent:
        return [None]
    times: list[int | None] = [0]
    with suppress(LookupError):
        for t in (1, 2, 10, 100):
            G._evaluate(np.ones(G._width()), t)
            times.append(t)
    return times


def at_all_times(G: Heuristic, partition: Partition, question: str) -> Verdict:
    """The verdict "compatible" or "invariant", which sampled times can refute but not prove."""
    if not G.time_dependent or len(partition) == partition.n:
        return getattr(Evidence(G, partition), question)()
    for t in sample_times(G):
        verdict = getattr(Evidence(G, partition, t), question)()
        if not verdict:
            return Verdict(False, True, f"at t = {t}, {verdict.reason}", verdict.witness)
    return Verdict(True, False, "it holds at the times that were tried")
