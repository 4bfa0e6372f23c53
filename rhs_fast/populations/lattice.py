"""The lattice of populations: the C(n + r - 1, r) ways to have r members of n types (§2.2)."""

import math
from bisect import bisect_left
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rhs_fast._core.populations.lattice import Enumeration
from rhs_fast._core.runtime.vectors import as_weights
from rhs_fast._util.checks import LARGEST_COUNT, as_array, whole
from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.immutable import Immutable
from rhs_fast._util.interrupts import interruptibly, row_slices
from rhs_fast._util.memory import ALWAYS_FITS, require_memory
from rhs_fast._util.text import count_text
from rhs_fast._util.types import Floats, Ints
from rhs_fast.populations.counts import as_counts

_MOST_DIGITS = 10**6  # of an exact size
_LARGEST = {np.dtype(code): np.iinfo(code).max for code in np.typecodes["AllInteger"]}


class Lattice(Immutable):
    """All populations of r members over n types, in ascending lexicographic order of their counts.

    Parameters
    ----------
    n : int
        The number of types, of any size.
    r : int
        The population size, from 1 to 2^63 - 1.

    Raises
    ------
    ValueError
        Unless both are whole numbers, and at least 1.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.Lattice(4, 20).size
    1771
    """

    def __init__(self, n: int, r: int) -> None:
        self.n = n if type(n) is int and n > 0 else whole(n, "n", 1)  # an int may pass 2^63
        self.r = whole(r, "r", 1)

    def __repr__(self) -> str:
        return f"Lattice(n={count_text(self.n)}, r={self.r}; {self.size_text} states)"

    def __reduce__(self) -> tuple[Any, ...]:
        return Lattice, (self.n, self.r)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lattice) and (self.n, self.r) == (other.n, other.r)

    def __hash__(self) -> int:
        return hash((self.n, self.r))

    def __len__(self) -> int:
        return self.size

    def __bool__(self) -> bool:
        return True

    @cached_property
    def size(self) -> int:
        """The number of populations, exactly, if it has at most a million digits."""
        if self.log_size > _MOST_DIGITS * math.log(10):
            raise TooLargeError(f"the lattice has {self.size_text} states: use log_size")
        return _binomial(self.n - 1, self.r)

    @cached_property
    def log_size(self) -> float:
        """The natural logarithm of `size`, which is quick however large that is."""
        few, many = sorted((self.n - 1, self.r))
        if many < 10**4:
            return math.lgamma(few + many + 1) - math.lgamma(many + 1) - math.lgamma(few + 1)
        # Stirling's series for log (many + few)! - log many!, with its large terms cancelled.
        share = max(few / many, 1e-300)
        rising = few * (math.log(many + few) + math.log1p(share) / share - 1)
        tail = math.log1p(share) / 2 - few / (12 * many * (many + few))
        return rising + tail - math.lgamma(few + 1)

    @property
    def size_text(self) -> str:
        """`size` for a message."""
        if self.log_size < 1000:
            return count_text(self.size)
        return f"about 1e{self.log_size / math.log(10):.0f}"

    @cached_property
    def _enumeration(self) -> Enumeration | None:
        """The compiled form, unless indices pass 64 bits."""
        small = self.log_size < 44 and self.size <= LARGEST_COUNT
        return Enumeration(self.n, self.r) if small else None

    def states(
        self,
        start: int = 0,
        stop: int | None = None,
        *,
        dtype: DTypeLike = np.int64,
        workers: int | None = None,
    ) -> np.ndarray:
        """The counts of the populations, one per row.

        Parameters
        ----------
        start, stop : int, optional
            The indices of the first population and of the one after the last. By default, all.
        dtype : dtype
            An integer type that holds r.
        workers : int, optional
            The number of threads; -1 is all cores. By default, as many as the host's limits allow.

        Returns
        -------
        ndarray, shape (stop - start, n)

        Raises
        ------
        ValueError
            If `start` or `stop` is out of range, or `dtype` cannot hold r.
        TooLargeError
            If the result does not fit in memory.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> rhs.Lattice(3, 2).states().tolist()
        [[0, 0, 2], [0, 1, 1], [0, 2, 0], [1, 0, 1], [1, 1, 0], [2, 0, 0]]
        """
        try:
            kind: Any = np.dtype(dtype)
        except TypeError:
            kind = np.dtype(object)
        if _LARGEST.get(kind, 0) < self.r:
            raise ValueError(f"dtype must be an integer type that holds {self.r}, not {dtype!r}")
        start, rows = self._span(start, stop, self.n * kind.itemsize)
        if (enumeration := self._enumeration) is None:
            return self.unrank(np.arange(rows).astype(object) + start).astype(kind)
        return enumeration.states(start, rows, kind, workers)

    def members(self, start: int = 0, stop: int | None = None) -> Ints:
        """The populations as rows of their members' types, which is shorter where r < n.

        Parameters
        ----------
        start, stop : int, optional
            The indices of the first population and of the one after the last. By default, all.

        Returns
        -------
        ndarray of int64, shape (stop - start, r)
            Each row ascends. The rows are in the order of `states`.

        Raises
        ------
        ValueError
            If `start` or `stop` is out of range.
        TooLargeError
            If the result does not fit in memory.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> rhs.Lattice(3, 2).members(stop=3).tolist()
        [[2, 2], [1, 2], [1, 1]]
        """
        start, rows = self._span(start, stop, 8 * self.r)
        if not rows:
            return np.empty((0, self.r), np.int64)
        if self._enumeration is not None:
            return self._enumeration.members(start, rows)
        states = self.states(start, start + rows)
        places = states.nonzero()
        return np.repeat(places[1], states[places]).reshape(rows, self.r)

    def rank(self, counts: ArrayLike, *, workers: int | None = None) -> Any:
        """The index of a population, or of each in a batch.

        Parameters
        ----------
        counts : array_like, shape (..., n)
            Counts that sum to r, or proportions that are multiples of 1/r.
        workers : int, optional
            The number of threads; -1 is all cores. By default, as many as the host's limits allow.

        Returns
        -------
        int or ndarray
            A Python int for one population. For a batch, int64, or Python ints where `size` passes
            2^63.

        Raises
        ------
        ValueError
            If a row is not a population of r members.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> rhs.Lattice(3, 2).rank([1, 0, 1])
        3
        """
        if (enumeration := self._enumeration) is not None:
            if (indices := enumeration.rank(counts, workers)) is not None:
                return indices
            return enumeration.rank(as_counts(counts, self.n, self.r, "the population"), workers)
        rows = as_counts(counts, self.n, self.r, "the population")
        ranks = [self._big_rank(row) for row in rows.reshape(-1, self.n)]
        return np.array(ranks, dtype=object).reshape(rows.shape[:-1])[()]

    def unrank(self, i: ArrayLike, *, workers: int | None = None) -> Ints:
        """The population with an index: the inverse of `rank`.

        Parameters
        ----------
        i : int or array_like of int
            From 0 to ``size - 1``.
        workers : int, optional
            The number of threads; -1 is all cores. By default, as many as the host's limits allow.

        Returns
        -------
        ndarray of int64
            The shape of `i`, with a new last axis of n counts.

        Raises
        ------
        ValueError
            If an index is not whole, or is out of range.
        TooLargeError
            If the result does not fit in memory.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> rhs.Lattice(3, 2).unrank(3)
        array([1, 0, 1])
        """
        enumeration = self._enumeration
        if type(i) is int and enumeration and 0 <= i < self.size and 8 * self.n < ALWAYS_FITS:
            return enumeration.unrank(i, workers)
        indices = as_array(i, "the indices", object if enumeration is None else None)
        self._require_room(indices.size, 8 * self.n)
        if indices.dtype.kind not in "iu":
            checked = [self._index(index) for index in indices.ravel().tolist()]
            if enumeration is None:
                counts = np.array([self._big_unrank(index) for index in checked], np.int64)
                return counts.reshape(*indices.shape, self.n)
        elif indices.size:
            for index in (indices.min(), indices.max()) if indices.ndim else (indices,):
                self._index(int(index))
        assert enumeration is not None
        return enumeration.unrank(indices, workers)

    def nearest(self, p: ArrayLike) -> Ints:
        """The population nearest to p, which is within 1/√r of it (Thm 5).

        This is the method of largest remainders. Ties go to the first types.

        Parameters
        ----------
        p : array_like, shape (..., n)
            Proportions, or counts with any sum.

        Returns
        -------
        ndarray of int64, shape (..., n)
            Counts that sum to r.

        Raises
        ------
        ValueError
            If a row is neither proportions nor counts.

        Examples
        --------
        >>> import rhs_fast as rhs
        >>> rhs.Lattice(3, 10).nearest([0.26, 0.33, 0.41])
        array([3, 3, 4])
        """
        weights = as_weights(p, self.n)
        require_memory(8 * (weights.size + 6 * self.n), "the counts", "take fewer populations")
        rows = weights.reshape(-1, self.n)
        counts = np.empty(rows.shape, np.int64)
        for part in row_slices(*rows.shape):
            counts[part] = _largest_remainders(rows[part], self.r)
        return counts.reshape(weights.shape)

    def _index(self, i: Any) -> int:
        return whole(i, "a state's index", 0, self.size - 1)

    def _span(self, start: int, stop: int | None, row_bytes: int) -> tuple[int, int]:
        if stop is None and self.log_size > 1000:
            raise TooLargeError(f"the lattice has {self.size_text} states: use simulate")
        size = self.size
        start = whole(start, "start", 0, size)
        rows = (size if stop is None else whole(stop, "stop", start, size)) - start
        self._require_room(rows, row_bytes)
        return start, rows

    def _require_room(self, rows: int, row_bytes: int) -> None:
        if rows * row_bytes > ALWAYS_FITS:
            require_memory(
                rows * row_bytes,
                f"a table of {count_text(rows)} populations",
                "take part of the lattice with states(start, stop), or use simulate",
            )

    # Past 64 bits, in Python's integers

    def _ways(self, first: int, members: int) -> int:
        """How many ways there are to put that many members on types first, ..., n - 1."""
        return _binomial(self.n - first - 1, members)

    def _big_rank(self, counts: Ints) -> int:
        """Each type present passes the states that agree before it and have fewer of it."""
        index, rest = 0, self.r
        for j in np.flatnonzero(counts).tolist():
            index += self._ways(j, rest)
            rest -= int(counts[j])
            index -= self._ways(j, rest)
        return index

    def _big_unrank(self, index: int) -> Ints:
        counts = np.zeros(self.n, np.int64)
        j, rest = -1, self.r
        while rest:
            j, left, index = self._next_present(j + 1, rest, index)
            counts[j], rest = rest - left, left
        return counts

    def _next_present(self, first: int, rest: int, index: int) -> tuple[int, int, int]:
        """The next type present, the members left after it, and the index among their states."""
        j = first + bisect_left(
            range(first + 1, self.n), True, key=lambda k: self._ways(k, rest) <= index
        )
        after = self._ways(j, rest) - index  # states from this one on
        left = bisect_left(range(rest), after, key=lambda members: self._ways(j, members))
        return j, left, self._ways(j, left) - after


def _largest_remainders(weights: Floats, r: int) -> Ints:
    """Round each row of r·p down, and then the largest remainders up. Ties go to the first."""
    shares = weights / weights.sum(axis=1, keepdims=True) * min(float(r), 2.0**63 - 2048)
    counts = shares.astype(np.int64)
    remainders, missing = shares - counts, r - counts.sum(axis=1, keepdims=True)
    order = interruptibly(np.argsort, -remainders, kind="stable")
    rows = np.arange(len(counts))
    counts[rows[:, None], order] += (np.arange(counts.shape[1]) < missing) & (
        remainders[rows[:, None], order] > 0
    )
    # Near 2^53 the products are not exact, and the commonest type takes the difference.
    counts[rows, counts.argmax(axis=1)] += r - counts.sum(axis=1)
    return counts


def _binomial(a: int, b: int) -> int:
    """C(a + b, a). `math.comb` divides long numbers, in quadratic time; this cancels first."""
    few, many = min(a, b), max(a, b)
    if few < 2000:
        return math.comb(a + b, few)
    factors = np.arange(1, few + 1).astype(object) + many
    composite = np.zeros(few + 1, bool)
    for prime in (k for k in range(2, few + 1) if not composite[k]):
        composite[prime * prime :: prime], power = True, prime
        while power <= few:  # Legendre: each multiple of it in few! is one more of the prime
            factors[(-many - 1) % power :: power][: few // power] //= prime
            power *= prime
    while len(factors) > 1:
        factors = np.multiply.reduceat(factors, np.arange(0, len(factors), 2))
    return factors[0]
