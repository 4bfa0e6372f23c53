"""The heuristic G, a map from the simplex to itself (§2.3).

G(p) is the law of each member of the next generation, and so also its expected value (Thms 2
and 4). Every question in the library is put to a `Heuristic`, and learns what it needs through
the hooks below. Each hook has a default that is right for any G.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.engines.walk import MatrixWalk, Walk
from rhs_fast._core.runtime.parallel import worker_count
from rhs_fast._core.runtime.vectors import as_proportions, as_weights, means
from rhs_fast._core.steps import flow
from rhs_fast._core.steps.step import Step
from rhs_fast._util.checks import LARGEST_COUNT, count_text, flag, optional_time, whole
from rhs_fast._util.immutable import Immutable
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Bools, Element, Floats
from rhs_fast.heuristics.differential import Differential, FiniteDifferences, as_operator
from rhs_fast.heuristics.trials import interior_points, is_random, require_row_by_row
from rhs_fast.landscapes.landscape import Landscape
from rhs_fast.landscapes.partitions.partition import By, Partition, as_partition
from rhs_fast.populations.search import element_count

if TYPE_CHECKING:
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import LinearOperator

    from rhs_fast.heuristics.closed_forms.mutation import ClosedForm
    from rhs_fast.heuristics.genetic.operators.selection import Selection
    from rhs_fast.heuristics.searches.survivor_selection import SurvivorSelection


class Heuristic(flow.Map, Immutable):
    """A search method over n types. `G(p, out=None, *, t=None, workers=None)` applies it.

    p is one population or a batch of them, as proportions or counts. To write your own, use
    `Heuristic.from_function`, or subclass: call `super().__init__(n)` and define `apply`.

    Attributes:
        n: the number of types.
        landscape: the types' fitness and names, or None.
        time_dependent: whether G is called as `G(p, t=t)` (§2.4).
        batched: whether `apply` takes an (m, n) array instead of one vector.
        approximate: whether G only approximates the search that it stands for.
    """

    n: int
    landscape: Landscape | None = None
    time_dependent: bool = False
    batched: bool = False
    approximate: bool = False

    def __init__(self, n: int, *, landscape: Landscape | None = None) -> None:
        if landscape is not None and not isinstance(landscape, Landscape):
            raise ValueError(f"landscape must be a Landscape, not {type(landscape).__name__}")
        self.n = whole(n, "n", 1, max(LARGEST_COUNT, 0 if landscape is None else landscape.n))
        if landscape is not None and landscape.n != n:
            raise ValueError(f"the landscape has {count_text(landscape.n)} strings, but n is {n}")
        self.landscape = landscape

    def __init_subclass__(cls) -> None:
        """A built-in's hooks would go on describing the old G, so a subclass may not change it."""
        super().__init_subclass__()
        redefines = cls.__dict__.keys() & {"apply", "__call__"}
        if redefines and any(
            base is not Heuristic and base.__module__.startswith("rhs_fast.heuristics")
            for base in cls.__mro__[1:]
        ):
            raise TypeError(
                f"{cls.__name__} cannot redefine a built-in heuristic: subclass Heuristic and "
                "call the built-in one from apply, or compose with @"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (type(self),), self.__dict__

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n={count_text(self.n)})"

    @staticmethod
    def from_function(
        f: Callable[..., ArrayLike],
        n: int,
        batched: bool = False,
        *,
        time_dependent: bool = False,
        landscape: Landscape | None = None,
    ) -> Heuristic:
        """Your own G, as a function.

        Parameters
        ----------
        f : callable
            Maps n proportions to n proportions.
        n : int
            The number of types.
        batched : bool
            Whether f maps (m, n) to (m, n), row by row, for any m. That is much faster.
        time_dependent : bool
            Whether f is called as `f(p, t=t)`.
        landscape : Landscape, optional
            The types' fitness, names and optima.

        Returns
        -------
        Heuristic

        Raises
        ------
        ValueError
            If an argument is invalid. Later, if f's result is no population, if a batched f is
            seen to mix its rows, or if an exact question is put to an f that is seen to be random.

        Examples
        --------
        >>> Heuristic.from_function(lambda p: p[::-1], 2)([1, 3])
        array([0.75, 0.25])
        """
        return FunctionHeuristic(f, n, batched, time_dependent, landscape)

    def apply(self, p: Floats, **time: Any) -> ArrayLike:
        """What a subclass defines: G at normalised p. A time-dependent one also takes `t`."""
        if type(self).__call__ is flow.Map.__call__ and self._native is None:
            raise NotImplementedError(f"{type(self).__name__} must define apply(self, p)")
        return self(p, **time)

    def __matmul__(self, inner: Heuristic) -> Heuristic:
        """G @ H applies H, then G."""
        from rhs_fast.heuristics.composition import Composed

        return Composed(self, inner) if isinstance(inner, Heuristic) else NotImplemented

    # The types

    @property
    def uniform(self) -> Floats:
        """The law of a random initial member."""
        return np.full(self._width(), 1 / self.n)

    @property
    def fitness(self) -> Floats | None:
        """Each type's fitness, or None."""
        return None if self.landscape is None else self.landscape.values

    def mean_fitness(self, p: ArrayLike) -> Floats | None:
        """The mean fitness of each population in p, or None if G knows no fitness."""
        if self.fitness is None:
            return None
        return means(p, self.fitness)

    @property
    def optima(self) -> np.ndarray | None:
        """The indices of the best types, or None."""
        return None if self.landscape is None else self.landscape.optima

    def index(self, element: Element) -> int:
        """The index of an element given by its text or its index."""
        if self.landscape is not None:
            return self.landscape.index(element)
        if isinstance(element, str):
            raise ValueError(f"{self!r} has no landscape to name {element!r}: give its index")
        return whole(element, "an element's index", 0, self.n - 1)

    def label(self, i: int) -> str:
        """The text of type i."""
        return self._label(whole(i, "a type's index", 0, self.n - 1))

    def _label(self, i: int) -> str:
        return str(i) if self.landscape is None else self.landscape.genotype(i)

    # The flow

    def iterate(
        self, p: ArrayLike, steps: int, *, t: int = 0, workers: int | None = None
    ) -> Floats:
        """The flow after `steps` generations, starting at generation t."""
        steps, t = whole(steps, "steps"), optional_time(t) or 0
        if steps and self._native is not None:
            return flow.iterate(self._native, p, steps, workers)
        worker_count(workers)
        x = as_weights(p, self._width()) if steps else as_proportions(p, self._width())
        for generation in range(t, t + steps):
            x = self._evaluate(x, generation)
        return x

    def orbit(self, p: ArrayLike, steps: int, *, t: int = 0, workers: int | None = None) -> Floats:
        """p, G(p), G(G(p)), ...: steps + 1 populations, on the first axis."""
        steps, t = whole(steps, "steps"), optional_time(t) or 0
        x = as_proportions(p, self._width())
        require_memory(x.nbytes * (steps + 1), "the orbit", "use iterate, which keeps only the end")
        orbit = np.empty((steps + 1, *x.shape))
        orbit[0] = x
        if self._native is not None:
            flow.fill_orbit(self._native, orbit, workers)
        else:
            worker_count(workers)
            for i in range(steps):
                orbit[i + 1] = self._evaluate(orbit[i], t + i)
        return orbit

    def differential(self, p: ArrayLike, *, t: int | None = None) -> LinearOperator:
        """The differential of G(p / sum p) at the normalised p, with both products."""
        return as_operator(self, self._one_population(p), optional_time(t))

    def jacobian(self, p: ArrayLike, *, t: int | None = None) -> Floats:
        """The differential as a dense matrix: entry i, j is the derivative of G_i by p_j."""
        x = self._one_population(p)
        require_memory(16 * self.n**2, f"a Jacobian of order {self.n:,}", "use differential")
        return self._linearize(x, optional_time(t)).jvp(np.eye(self.n)).T

    def matrix(self) -> Any:
        """A, when G(x) = Ax / 1ᵀAx. Raises ValueError for any other heuristic."""
        raise ValueError(f"{self!r} is not of the form Ax / 1ᵀAx, so it has no matrix")

    # Hooks

    #: Whether `matrix()` exists.
    _is_linear: bool = False

    #: Whether G is known to be continuously differentiable on the whole simplex (None: unknown).
    _is_smooth: bool | None = None

    #: Each type is a multiset of this many members (an evolution strategy's parents).
    _group: int = 1

    @property
    def _calls_user_code(self) -> bool:
        """Whether evaluating G calls a function of the user's on the population."""
        return "apply" in vars(self) or any(
            vars(cls).keys() & {"apply", "__call__"}
            for cls in type(self).__mro__
            if not cls.__module__.startswith("rhs_fast.")
        )

    def _compile(self) -> Step | None:
        """The compiled form, which `_native` caches. Time-dependent heuristics have none."""
        return None

    def _evaluate(self, p: Floats, t: int | None) -> Floats:
        """G on checked rows of counts or proportions. Homogeneous heuristics ignore t."""
        if self._native is not None:
            return flow.iterate(self._native, p, 1, None)
        time = {"t": self._time(t)} if self.time_dependent else {}
        if self.batched and not self._batches_were_tried:
            if self._calls_user_code:
                require_row_by_row(partial(flow.call_on_rows, self.apply, time, True), self.n)
            self._batches_were_tried = True
        return flow.call_on_rows(self.apply, time, self.batched, p)

    def _linearize(self, p: Floats, t: int | None = None) -> Differential:
        """G and its differential at normalised p: one population, or an (m, n) batch."""
        if self._native is not None:
            return flow.Linearization(self._native, p)
        return FiniteDifferences(lambda x: self._evaluate(x, t), p)

    def _support(self, counts: np.ndarray, t: int | None = None) -> Bools:
        """Where G is positive in exact arithmetic, even if it underflows, for rows of counts."""
        return self._evaluate(counts.astype(np.float64), t) > 0

    def _vertex_matrix(self, t: int | None = None) -> csr_array | None:
        """For a sparse walk of one member: row j is G(e_j). Stored zeros are underflows."""
        return None

    def _vertex_rows(self, types: np.ndarray, t: int | None = None) -> Floats | None:
        """G(e_j) for a few types j, if `_vertex_matrix` is dense and these come without it."""
        return None

    def _vertex_logs(self, t: int | None = None) -> Floats | None:
        """The logarithms of `_vertex_matrix`'s stored entries, if known where those underflow."""
        return None

    def _walk(self, t: int, steps: int) -> Walk | None:
        """A compiled step of one member: for G(t, ·), and as many of the next `steps` as suits."""
        matrix = self._vertex_matrix(t if self.time_dependent else None)
        return None if matrix is None else MatrixWalk(matrix, t + 1 if self.time_dependent else 0)

    def _quadratic_form(self) -> tuple[Floats, Floats] | None:
        """(f, T) if G(x)_k = Σ T[k, i, j] y_i y_j, with y = f·x / (fᵀx) and T symmetric in i, j."""
        return None

    def _on_strings(self) -> Any:
        """The same generation as a procedure on a population of strings, or None."""
        return None

    def _contest(self) -> SurvivorSelection | None:
        """The same, for one member whose mutants compete for its place; or None."""
        return None

    def _expansion(self) -> Any:
        """Beam search's compiled step, which can take a list of members in place of p; or None."""
        return None

    def _stages(self) -> list[Heuristic]:
        """The heuristics that G applies in turn."""
        return [self]

    def _selection(self) -> Selection | None:
        """The scheme, if G does nothing but select by `fitness`."""
        return None

    def _fertility(self) -> Floats | None:
        """w, if G(x) is the mean of the G(e_j) with weights w_j x_j (x_j, if those are all 0)."""
        return None

    def _landing(self, partition: Partition) -> Floats | None:
        """Row j is Ξ G(e_j), if G has a quicker way to them than one at a time."""
        return None

    def _closed_form(self, partition: Partition) -> ClosedForm | None:
        """G by formula on the classes of this partition or a finer one, listing no element."""
        return None

    def _element_fitness(self) -> Floats | None:
        """The fitness of the elements that sets and starts speak of: G's types, unless grouped."""
        return self.fitness

    def _partition(self, by: By) -> Partition:
        """The argument `by=`, as a partition of those elements."""
        fitness = self._element_fitness() if self.landscape is None else None
        return as_partition(by, self.landscape, element_count(self), fitness)

    def _admit(self, r: int) -> None:
        """Raise ValueError if G does not describe populations of size r."""

    # For the layers above

    _batches_were_tried = _repeats_were_tried = False

    def _require_homogeneous(self, question: str) -> None:
        if self.time_dependent:
            raise ValueError(f"{question} needs a heuristic that does not depend on time")
        self._require_deterministic(question)

    def _require_deterministic(self, question: str) -> None:
        """Raise ValueError if the user's function is seen to be random, or to keep state."""
        if self._repeats_were_tried or not self._calls_user_code:
            return
        if is_random(partial(self._evaluate, t=0), interior_points(2, self._width())):
            raise ValueError(
                f"{question} needs G to be a function of the population, but it gave different "
                "results for the same one: use simulate, which calls it afresh each generation"
            )
        self._repeats_were_tried = True

    def _time(self, t: int | None) -> int:
        if t is None:
            raise ValueError("this heuristic depends on time: call it as G(p, t=t)")
        return whole(t, "t")

    def _width(self) -> int:
        """n, once it is clear that vectors of that length fit."""
        if self.n > 1 << 20:
            instead = "use fewer types"
            if self.landscape is not None and not self._calls_user_code:
                instead = self.landscape._instead_of_a_table
            require_memory(32 * self.n, f"work on vectors of {count_text(self.n)} types", instead)
        return self.n

    def _one_population(self, p: ArrayLike, name: str = "p") -> Floats:
        x = as_proportions(p, self._width(), name)
        if x.ndim != 1:
            raise ValueError(f"{name} must be one population, not an array of shape {x.shape}")
        return x


class FunctionHeuristic(Heuristic):
    """The user's function as a heuristic."""

    _built_by = "Heuristic.from_function(...)"

    def __init__(
        self,
        f: Callable[..., ArrayLike],
        n: int,
        batched: bool,
        time_dependent: bool,
        landscape: Landscape | None,
    ) -> None:
        if not callable(f):
            raise ValueError(f"f must be a function of a population vector, not {f!r}")
        super().__init__(n, landscape=landscape)
        self.apply = f  # type: ignore[method-assign]
        self.batched = flag(batched, "batched")
        self.time_dependent = flag(time_dependent, "time_dependent")


def _blank(cls: type[Heuristic]) -> Heuristic:
    return cls.__new__(cls)


def as_heuristic(G: Any) -> Heuristic:
    """G itself, with a clear error for anything that is not a heuristic."""
    if not isinstance(G, Heuristic):
        raise ValueError(
            f"G must be a heuristic, not {type(G).__name__}: wrap a function of your own with "
            "Heuristic.from_function(f, n)"
        )
    return G
