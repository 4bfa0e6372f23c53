"""The origin-fixation model: rare mutants fix or are lost one at a time."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rhs_fast._util.checks import flag, frozen, whole
from rhs_fast._util.text import count_text
from rhs_fast._util.types import Bools, Element, Floats, Ints
from rhs_fast.algorithms.algorithm import Algorithm, draws_independently
from rhs_fast.analysis.origin_fixation.mutants import Mutations, mutants_of
from rhs_fast.analysis.origin_fixation.paths import MutationalPaths, shortest_paths
from rhs_fast.analysis.origin_fixation.validity import caveats
from rhs_fast.chains.chain import Chain
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.capabilities import MemberKernel
from rhs_fast.heuristics.stochastic import GivenStochastic, Stochastic, compressed
from rhs_fast.populations.types import Types, population_size, require_homogeneous

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from rhs_fast.chains.time.hitting import HittingTime

MOST_PATHS = 100_000
_LOG_LONG_WAIT = 5000  # a shorter mean wait sees no step whose chance is under exp(-6000)


class OriginFixation(Stochastic):
    """The walk of a population that is of one type at a time. It is a heuristic for r = 1.

    One step is a generation of the population, so `Chain(walk, 1)` and `simulate(walk, 1, ...)`
    count time in generations.

    Attributes
    ----------
    source : Heuristic
        The heuristic that it approximates.
    r : int
        The size of the population that it stands for.
    peaks : ndarray
        The indices of the types from which no neutral mutations lead to a fitter one.
    caveats : tuple of str
        Why the approximation may fail here. It is empty if no reason was found.
    error : float
        An estimate of the largest error in the logarithm of a chance of fixation, as a share of
        that logarithm or of 1, whichever is more. It leaves out the approximation itself, and very
        harmful mutants whose chance is under exp(-6000). The `error` of a hitting time counts
        those where it waits for them.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> walk = rhs.origin_fixation(rhs.WrightFisher([1, 1], 1e-9), 1000)
    >>> f"{rhs.Chain(walk, 1).hitting_time(rhs.contains(1), start=0).mean:.4g}"
    '1e+09'
    """

    approximate = True
    _built_by = "origin_fixation(...)"

    def __init__(self, G: Heuristic, r: int) -> None:
        super().__init__(G.n, landscape=G.landscape)
        mutants = mutants_of(G, r)
        self.source, self.r, self.error = G, r, float(mutants.error)
        self._rough_error = float(mutants.rough_error)
        self._heights = frozen(mutants.fitness.view())
        self.peaks = frozen(_peaks(G.n, mutants))
        logs = math.log(r) + np.log(mutants.rate) + mutants.log_chance
        fixes = logs > -np.inf
        resident, mutant, logs = mutants.resident[fixes], mutants.mutant[fixes], logs[fixes]
        leaving = _log_sums(G.n, resident, logs)
        self.caveats = tuple(caveats(G, r, mutants, leaving, self.peaks))
        del mutants
        # Rates that sum to over 1 are scaled down together, which keeps the order of events.
        logs -= np.maximum(leaving, 0)[resident]
        self._log_leaving = np.minimum(leaving, 0)
        stays = np.flatnonzero(leaving < 0)
        places = np.searchsorted(resident * np.int64(G.n) + mutant, stays * (G.n + 1))
        self._logs = np.insert(logs, places, np.log(-np.expm1(leaving[stays])))
        self._columns = np.insert(mutant, places, stays)
        self._starts = np.append(0, (np.bincount(resident, minlength=G.n) + (leaving < 0)).cumsum())

    def __repr__(self) -> str:
        notes = "".join(f"; {caveat.partition(': ')[0]}" for caveat in self.caveats)
        return f"OriginFixation({self.source!r}, r={count_text(self.r)}, approximate{notes})"

    @property
    def uniform(self) -> Floats:
        """The law of a random initial member."""
        return self.source.uniform

    @property
    def fitness(self) -> Floats:
        """The fitness of a population of each type alone."""
        return frozen(self._heights.view())

    @property
    def optima(self) -> np.ndarray:
        """The indices of the fittest types."""
        return np.flatnonzero(self._heights == self._heights.max())

    def index(self, element: Element) -> int:
        return self.source.index(element)

    def label(self, i: int) -> str:
        return self.source.label(i)

    def time_to_optimum(self, start: Any) -> HittingTime:
        """The generations until a fittest type has fixed.

        Parameters
        ----------
        start : str, int or DrawnFrom
            The first type, by label or index; "random"; or `drawn_from(p)`.

        Returns
        -------
        HittingTime
            That of `Chain(walk, 1)`. Use its `log_mean` where a valley makes the wait enormous.

        Raises
        ------
        ValueError
            If there is no such type, or all types are equally fit.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> walk = rhs.origin_fixation(rhs.WrightFisher([1, 1.1], 1e-9), 1000)
        >>> f"{walk.time_to_optimum('0').mean:.4g}"
        '5.678e+06'
        """
        return Chain(self, 1).hitting_time("optimum", start)

    def peak_probabilities(self, start: Element, *, log: bool = False) -> dict[str, float]:
        """The chance that each peak is the first one reached.

        Parameters
        ----------
        start : str or int
            The first type, by label or index.
        log : bool
            Whether to give natural logarithms, which are right where the chances underflow.

        Returns
        -------
        dict
            From the label of each peak that can come first to its chance, likeliest first.

        Raises
        ------
        ValueError
            If there is no such type.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> walk = rhs.origin_fixation(rhs.WrightFisher([1, 1.1, 1.2, 0], 1e-9), 10)
        >>> {peak: round(p, 3) for peak, p in walk.peak_probabilities("00").items()}
        {'10': 0.608, '01': 0.392}
        """
        first, log = self.index(start), flag(log, "log")
        jumps = self._jumps(self.peaks, loops=True)
        stopped = GivenStochastic(
            compressed(np.exp(jumps.data), jumps.indices, jumps.indptr), lambda: jumps.data
        )
        # The lattice of one member lists the types backwards.
        logs = Chain(stopped, 1).stationary(first).log_probabilities[::-1][self.peaks]
        order = np.argsort(-logs, kind="stable")[: np.count_nonzero(logs > -np.inf)]
        values = (logs if log else np.exp(logs))[order].tolist()
        return dict(zip(map(self.label, self.peaks[order].tolist()), values, strict=True))

    def paths(
        self, start: Element, count: int = 10, *, to: Element | Sequence[Element] | None = None
    ) -> MutationalPaths:
        """The likeliest sequences of substitutions up to the first peak.

        A path may return to a type, as neutral ones do. The chances of all paths to a peak sum to
        its entry in `peak_probabilities`.

        Parameters
        ----------
        start : str or int
            The first type, by label or index.
        count : int
            The most paths to list, up to 100,000.
        to : str, int or a sequence of them, optional
            List only the paths that reach one of these types with no peak before it, and end them
            there. Their chances are not conditional on that.

        Returns
        -------
        MutationalPaths
            `plot.paths` draws them.

        Raises
        ------
        ValueError
            If there is no such type.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> walk = rhs.origin_fixation(rhs.WrightFisher([1, 1.1, 1.2, 1.3], 1e-9), 1000)
        >>> [(path, round(p, 3)) for path, p in walk.paths("00", 2)]
        [(('00', '10', '11'), 0.64), (('00', '01', '11'), 0.36)]
        """
        first, count, ends = self.index(start), whole(count, "count", 1, MOST_PATHS), self.peaks
        if to is not None:
            several = isinstance(to, list | tuple) or (isinstance(to, np.ndarray) and to.ndim)
            listed: Any = to if several else [to]
            ends = np.unique(np.array([self.index(each) for each in listed], int))
            if not len(ends):
                raise ValueError("to must name at least one type")
        lengths = self._jumps(np.union1d(ends, self.peaks), loops=False)
        lengths.data = np.maximum(-lengths.data, 1e-300)  # a stored zero might be dropped
        found = shortest_paths(lengths, first, ends, count)
        return MutationalPaths(
            tuple(tuple(map(self.label, path)) for path, _ in found),
            frozen(np.array([-length for _, length in found], float)),
            tuple(frozen(self.rhs_types.as_given(self._heights[path])) for path, _ in found),
            self.caveats,
        )

    def _error_of_wait(self, log_mean: float) -> float:
        """The relative error that the chances of fixation put into a mean wait."""
        error = max(self.error, self._rough_error * (_LOG_LONG_WAIT < log_mean < math.inf))
        return math.expm1(min(error * max(log_mean, 1), 700)) if log_mean < math.inf else error

    def _jumps(self, stops: Ints, loops: bool) -> csr_array:
        """The log chance of each next substitution. A stop has none, or with `loops` itself."""
        stopped = self._log_leaving == -np.inf
        stopped[stops] = True
        rows = np.arange(self.n, dtype=self._columns.dtype).repeat(np.diff(self._starts))
        kept = (rows != self._columns) & ~stopped[rows]
        rows, columns = rows[kept], self._columns[kept]
        logs = np.minimum(self._logs[kept] - self._log_leaving[rows], 0)
        ends = np.flatnonzero(stopped & loops)
        places, sizes = np.searchsorted(rows, ends), np.bincount(rows, minlength=self.n)
        sizes[ends] = 1
        parts = np.insert(logs, places, 0), np.insert(columns, places, ends)
        return compressed(*parts, np.append(0, sizes.cumsum()))

    def _transitions(self) -> csr_array:
        return compressed(np.exp(self._logs), self._columns, self._starts)

    @property
    def rhs_types(self) -> Types:
        return replace(self.source.rhs_types, element_fitness=lambda: self._heights,
                       check_population_size=self._check_size)  # fmt: skip

    @property
    def rhs_kernel(self) -> MemberKernel:
        return MemberKernel(self._rows_at, lambda t: self._logs, wait_error=self._error_of_wait)

    def _check_size(self, r: int) -> None:
        if r != 1:
            raise ValueError(
                f"the walk's one member stands for all {count_text(self.r)}, so give r = 1, not {r}"
            )


def origin_fixation(G: Heuristic, r: int) -> OriginFixation:
    """The approximate walk of a population in which each mutant fixes or is lost before the next.

    In each generation a population of one type is replaced by a mutant with probability
    r × mutation × that mutant's chance of fixation in the exact chain of the two types.

    Parameters
    ----------
    G : Heuristic
        One that selects and then mutates: `WrightFisher`, or `SGA` with any selection. Loci mutate
        independently, one at a time, or alleles by a matrix.
    r : int
        The population size.

    Returns
    -------
    OriginFixation
        A heuristic for r = 1, with `time_to_optimum`, `peak_probabilities` and `paths`.

    Raises
    ------
    ValueError
        If G is not of that form, or has no mutation.
    TooLargeError
        If the mutants of all types do not fit in memory.

    Warns
    -----
    UserWarning
        With each of the walk's `caveats`: r × mutation is too large, a polymorphism would last, or
        a valley would be tunnelled.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> walk = rhs.origin_fixation(rhs.WrightFisher([1, 1.1, 1.2, 1.3], 1e-10), 10**6)
    >>> f"{walk.time_to_optimum('00').mean:.3g}", walk.peak_probabilities("00")
    ('7.55e+04', {'11': 1.0})
    """
    if isinstance(G, Algorithm):
        if not draws_independently(G):
            raise ValueError(
                "origin_fixation needs generations of r independent draws, not a replacement "
                "rule: give the Algorithm's .heuristic, or use Chain"
            )
        G = G.heuristic
    r = population_size(G, r)
    require_homogeneous(G, "origin_fixation")
    walk = OriginFixation(G, r)
    for caveat in walk.caveats:
        warnings.warn(caveat, stacklevel=2)
    return walk


def _log_sums(n: int, groups: Ints, logs: Floats) -> Floats:
    largest = np.full(n, -np.inf)
    np.maximum.at(largest, groups, logs)
    with np.errstate(divide="ignore"):
        return largest + np.log(np.bincount(groups, np.exp(logs - largest[groups]), n))


def _peaks(n: int, mutants: Mutations) -> Ints:
    """The types from which no path of neutral mutations leads to a fitter one."""
    from scipy.sparse import coo_array, csgraph

    before, after = mutants.fitness[mutants.resident], mutants.fitness[mutants.mutant]
    climbs: Bools = np.bincount(mutants.resident[after > before], minlength=n) > 0
    if (level := after == before).any() and climbs.any():
        edges = mutants.mutant[level], mutants.resident[level]
        backwards = coo_array((np.ones(len(edges[0])), edges), shape=(n, n)).tocsr()
        steps = csgraph.dijkstra(backwards, indices=np.flatnonzero(climbs), min_only=True)
        climbs = steps < np.inf
    return np.flatnonzero(~climbs)
