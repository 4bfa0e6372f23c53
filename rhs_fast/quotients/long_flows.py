"""Flows on the classes of long strings, where selection can raise a share from below 1e-308.

The flow is followed twice in doubles: as it is, and with every share raised to the least normal
double in each generation, which is more than underflow can have lost. Where the two agree, the
loss did not matter. Where they do not, the flow is followed in logarithms.

A returned population holds only doubles. So that its flow can go on, its start and its age are
kept for as long as that very array lives unchanged.
"""

from __future__ import annotations

import math
import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.runtime.vectors import as_proportions
from rhs_fast._core.steps import flow
from rhs_fast._core.steps.levels import FloorStep
from rhs_fast._core.steps.step import Composition
from rhs_fast._util.checks import whole
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Floats
from rhs_fast.heuristics.base import Composed, Heuristic
from rhs_fast.quotients.log_steps import LogForm, logarithm

_NEGLIGIBLE = 1e-200  # the absolute error that underflow may leave in a share
_LEAST_NORMAL = np.finfo(float).tiny
_HARMLESS_GROWTH = math.log(1e100)  # of a share that underflowed, which then stays negligible


class LongFlows(Heuristic):
    """A heuristic on classes whose `iterate` and `orbit` follow the shares that underflow."""

    @property
    def _log_form(self) -> LogForm | None:
        """G in logarithms. None if there is no closed form, and so no way to follow such shares."""
        raise NotImplementedError

    def __matmul__(self, inner: Heuristic) -> Heuristic:
        """G @ H applies H, then G."""
        if log_form(self) and log_form(inner):
            return _ComposedLongFlows(self, inner)
        return super().__matmul__(inner)

    def iterate(
        self, p: ArrayLike, steps: int, *, t: int = 0, workers: int | None = None
    ) -> Floats:
        """The flow after `steps` generations, following shares that are too small for a double.

        Parameters
        ----------
        p : array_like
            A population or a batch, as proportions or counts. One that equals `uniform` stands for
            the true shares. One that `iterate` returned, or a row of `orbit`, goes on with the
            shares that it lost if it is passed back unchanged. A copy is taken at its face value.
        steps : int
            The number of generations.
        t : int
            The generation of p, if G depends on time.
        workers : int, optional
            The most threads to use.

        Returns
        -------
        ndarray
            Proportions, in the shape of p.

        Raises
        ------
        ValueError
            If p is no population.
        TooLargeError
            If the flow depends on shares that underflow, and cannot be followed in logarithms.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> G = rhs.SGA(rhs.needle(1100, 1e6), mutation=1e-4, crossover=0)
        >>> Q = rhs.quotient(G, "unitation")
        >>> float(Q.uniform[-1]), round(float(Q.iterate(Q.uniform, 70)[-1]), 2)
        (0.0, 0.9)
        """
        if not amplifies_underflow(self):
            return super().iterate(p, steps, t=t, workers=workers)
        steps, x = whole(steps, "steps"), super().iterate(p, 0, t=t, workers=workers)
        origin = _recall(self, p) or _Origin(x.copy())
        age, rest = origin.age + steps, []
        if not steps or not amplifies_underflow(self, age):
            end = super().iterate(p, steps, t=t, workers=workers)
        elif 4 * steps > origin.age:  # going back to the start costs little more
            end = _CheckedFlow(self, origin.start, age, workers).end()
        else:
            try:
                rest = [origin.rest.pop()]
            except IndexError:
                endless = _CheckedFlow(self, origin.start, age, workers).orbit(sys.maxsize, 16)
                rest = [islice(endless, origin.age, None)]
            end = next(islice(rest[0], steps - 1, None))
        return _remember(self, end, _Origin(origin.start, age, rest))

    def orbit(self, p: ArrayLike, steps: int, *, t: int = 0, workers: int | None = None) -> Floats:
        """p, G(p), G(G(p)), ..., following shares that are too small for a double.

        Parameters
        ----------
        p : array_like
            A population or a batch, as in `iterate`.
        steps : int
            The number of generations.
        t : int
            The generation of p, if G depends on time.
        workers : int, optional
            The most threads to use.

        Returns
        -------
        ndarray
            steps + 1 populations, on the first axis.

        Raises
        ------
        ValueError
            If p is no population.
        TooLargeError
            If the orbit does not fit in memory, or as in `iterate`.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> Q = rhs.quotient(rhs.SGA(rhs.needle(2, 3), mutation=0, crossover=0), "unitation")
        >>> Q.orbit(Q.uniform, 2)[:, -1]
        array([0.25, 0.5 , 0.75])
        """
        if not amplifies_underflow(self):
            return super().orbit(p, steps, t=t, workers=workers)
        steps, x = whole(steps, "steps"), super().iterate(p, 0, t=t, workers=workers)
        origin = _recall(self, p) or _Origin(x.copy())
        age = origin.age + steps
        if not steps or not amplifies_underflow(self, age):
            orbit = super().orbit(p, steps, t=t, workers=workers)
        else:
            advice = "use iterate, which keeps only the end"
            require_memory(x.nbytes * (steps + 1), "the orbit", advice)
            orbit = np.empty((steps + 1, *x.shape))
            orbit[0], size = x, 1 + (1 << 16) // max(x.size, 1)
            whole_flow = _CheckedFlow(self, origin.start, age, workers).orbit(age, size)
            for i, population in enumerate(islice(whole_flow, origin.age, None), 1):
                orbit[i] = population
        return _remember(self, orbit, _Origin(origin.start, origin.age))


class _ComposedLongFlows(LongFlows, Composed):
    """One quotient after another."""

    _built_by = "G @ H"

    @property
    def _log_form(self) -> LogForm:
        outer, inner = log_form(self.outer), log_form(self.inner)
        assert outer and inner
        return LogForm(
            math.inf if outer.growth or inner.growth else 0,
            lambda generations: inner.steps(generations) + outer.steps(generations),
        )


def log_form(G: Heuristic) -> LogForm | None:
    """G in logarithms, if it is a quotient with a closed form or a composition of such."""
    return G._log_form if isinstance(G, LongFlows) else None


def amplifies_underflow(G: Heuristic, steps: float = math.inf) -> bool:
    """Whether a share that underflows may grow to matter in that many generations."""
    form = log_form(G)
    return form is not None and steps > 0 and form.growth > _HARMLESS_GROWTH / steps


def orbit_blocks(G: Heuristic, p: ArrayLike, steps: int, size: int) -> Iterator[Floats]:
    """Generations 1 to `steps` of one flow of any heuristic, at most `size` at a time."""
    x = as_proportions(p, G.n)
    if amplifies_underflow(G, steps):
        populations = _CheckedFlow(G, x, steps).orbit(steps, size)
        while block := list(islice(populations, size)):
            yield np.array(block)
        return
    for done in range(0, steps, size):
        orbit = G.orbit(x, min(size, steps - done), t=done)
        x = orbit[-1].copy()
        yield orbit[1:]


def log_orbit(G: Heuristic, p: ArrayLike, steps: int = 1000) -> Iterator[Floats]:
    """The logarithms of one flow from generation 1 on, without end. `steps` are expected."""
    return _CheckedFlow(G, as_proportions(p, G.n), steps).logs(0)


class _CheckedFlow:
    """The flows from a normalised population or batch, for which `steps` generations are expected.

    A start that equals `G.uniform` is taken to be that law, with its shares that underflow.
    """

    def __init__(self, G: Heuristic, p: Floats, steps: int, workers: int | None = None) -> None:
        form, step = log_form(G), G.rhs_step
        assert form is not None and step is not None
        self._form, self._steps, self._workers, self._shape = form, steps, workers, p.shape
        self._p, self._log_uniform = p.reshape(-1, G.n), G.rhs_types.log_uniform
        close = np.isclose(self._p, G.uniform, 1e-13, _LEAST_NORMAL)
        self._is_uniform = np.asarray(close.all(axis=1))
        self._starts = self._p, np.maximum(self._p, _LEAST_NORMAL * self._is_uniform[:, None])
        self._maps = step, Composition(FloorStep(G.n), step)

    def end(self) -> Floats:
        """The last of the expected generations."""
        plain, raised = (
            flow.iterate(step, start, self._steps, self._workers)
            for step, start in zip(self._maps, self._starts, strict=True)
        )
        for row in np.flatnonzero(_differ(plain, raised)).tolist():
            plain[row] = np.exp(next(islice(self.logs(row), self._steps - 1, None)))
        return plain.reshape(self._shape)

    def orbit(self, steps: int, size: int) -> Iterator[Floats]:
        """Generations 1 to `steps`, which are computed `size` at a time."""
        ends = np.array(self._starts)
        in_logs: dict[int, Iterator[Floats]] = {}
        for done in range(0, steps, size):
            count = min(size, steps - done)
            orbits = np.empty((2, count + 1, *self._p.shape))
            if len(in_logs) < len(self._p):
                orbits[:, 0] = ends
                for step, orbit in zip(self._maps, orbits, strict=True):
                    flow.fill_orbit(step, orbit, self._workers)
                ends = orbits[:, -1].copy()
                for row in np.flatnonzero(_differ(*orbits).any(axis=0)).tolist():
                    if row not in in_logs:
                        in_logs[row] = islice(self.logs(row), done, None)
            for row, logs in in_logs.items():
                orbits[0, 1:, row] = np.exp(list(islice(logs, count)))
            yield from orbits[0, 1:].reshape(count, *self._shape)

    def logs(self, row: int) -> Iterator[Floats]:
        """The logarithms of one flow, from generation 1 on."""
        stages = self._form.steps(self._steps)
        x = self._log_uniform() if self._is_uniform[row] else logarithm(self._p[row])
        assert x is not None
        while True:
            for stage in stages:
                x = stage(x)
            yield x


def _differ(plain: Floats, raised: Floats) -> np.ndarray:
    return np.asarray((np.abs(plain - raised) > 1e-12 * plain + _NEGLIGIBLE).any(axis=-1))


@dataclass(frozen=True)
class _Origin:
    """A flow's normalised start, and the generations since.

    `rest` may hold the iterator of the generations to come, for whoever takes it first.
    """

    start: Floats
    age: int = 0
    rest: list[Iterator[Floats]] = field(default_factory=list)


#: By the id of a returned array: its heuristic, the origin of its first row, each row's checksum.
_RETURNED: dict[int, tuple[weakref.ref[Heuristic], _Origin, list[int]]] = {}


def _remember(G: Heuristic, result: Floats, origin: _Origin) -> Floats:
    """The result of a single flow, with its origin noted if it has lost a share."""
    if origin.start.ndim == 1 and result.min() < _LEAST_NORMAL:
        result = np.require(result, requirements=("O", "C"))  # so its rows have it as their base
        checksums = [crc32(row.data) for row in result.reshape(-1, G.n)]
        _RETURNED[id(result)] = weakref.ref(G), origin, checksums
        weakref.finalize(result, _RETURNED.pop, id(result), None)
    return result


def _recall(G: Heuristic, p: object) -> _Origin | None:
    """The origin of a population that G returned, alone or as a row of an orbit."""
    if not isinstance(p, np.ndarray) or p.ndim != 1 or not p.flags.c_contiguous:
        return None
    owner = p if id(p) in _RETURNED else p.base
    if not isinstance(owner, np.ndarray) or id(owner) not in _RETURNED or p.size != owner.shape[-1]:
        return None
    source, origin, checksums = _RETURNED[id(owner)]
    row = (p.ctypes.data - owner.ctypes.data) // p.nbytes
    if source() is not G or crc32(p.data) != checksums[row]:
        return None
    return _Origin(origin.start, origin.age + row) if row else origin
