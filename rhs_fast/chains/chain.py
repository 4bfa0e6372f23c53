"""The exact Markov chain of a finite population (§4.1, §4.2).

Its states are the populations of r members, and Q[p, q] is the multinomial probability of q under
G(p) (Thm 1). Every answer is formed from sums and products of non-negative numbers, so it is as
accurate at 1e-30 as at 1/2.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from rhs_fast._core.runtime.parallel import worker_count
from rhs_fast._util.checks import flag, number, optional_time, whole
from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.immutable import Immutable
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Bools, Floats, Ints
from rhs_fast.chains.distribution import Distribution, Report
from rhs_fast.chains.estimate import Estimate
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.settings import Cost, Settings, alternatives
from rhs_fast.chains.solvers import forecast
from rhs_fast.chains.solvers.prediction import lattice_costs
from rhs_fast.chains.solvers.solver import Solver, choose
from rhs_fast.chains.spectral import quasi_stationary as quasi
from rhs_fast.chains.spectral import stationary as limits
from rhs_fast.chains.time import evolution
from rhs_fast.chains.time.hitting import HittingTime
from rhs_fast.chains.time.passage import Passage
from rhs_fast.chains.transitions import multinomials
from rhs_fast.chains.transitions.base import Transitions
from rhs_fast.chains.transitions.multinomial import MultinomialTransitions
from rhs_fast.chains.transitions.sparse import Walk
from rhs_fast.heuristics.base import Heuristic, as_heuristic
from rhs_fast.heuristics.composition import is_stochastic
from rhs_fast.populations.lattice import Lattice
from rhs_fast.populations.search import admitted_size
from rhs_fast.populations.sets import SetLike
from rhs_fast.populations.starts import FixedStart, parse_start
from rhs_fast.populations.targets import bind

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from scipy.sparse import csr_array
    from scipy.sparse.linalg import LinearOperator

_METHODS = ("auto", "elimination", "iterative")
_P = ParamSpec("_P")
_T = TypeVar("_T")


def _timed(
    method: Callable[Concatenate[Chain, _P], _T],
) -> Callable[Concatenate[Chain, _P], _T]:
    """A question, the whole of which is held to the chain's time limit."""

    @wraps(method)
    def timed(self: Chain, /, *args: _P.args, **options: _P.kwargs) -> _T:
        with self._settings.question():
            return method(self, *args, **options)

    return timed


class Chain(Immutable):
    """The chain of populations of r members under G. Making one solves nothing.

    Args:
        r: the population size. For `distribution` alone it may be a function of t: generation
            t + 1 then has r(t) members, and generation 0 has r(0).
        method: "elimination" stores Q or its band, "iterative" only multiplies by it, and "auto"
            picks by predicted time and available memory.
        workers: threads; by default, the available cores.
        executor: a `concurrent.futures.Executor` or Dask client that shares the products with Q.
        progress: whether to show a bar; by default on a terminal, for long work.
        time_limit: seconds for each question. Work that is predicted to take longer is refused
            before it starts, and work that does take longer is stopped.

    >>> from rhs_fast import SGA
    >>> chain = Chain(SGA([1, 2], mutation=1e-30, crossover=0), 10)
    >>> f"{chain.hitting_time('optimum', start='0').mean:.6g}"
    '1e+29'
    """

    def __init__(
        self,
        G: Heuristic,
        r: int | Callable[[int], int],
        method: str = "auto",
        *,
        workers: int | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
        time_limit: float = 86400.0,
    ) -> None:
        self.G, self._schedule = as_heuristic(G), r if callable(r) else None
        self.r = admitted_size(G, r(0) if callable(r) else r)
        G._require_deterministic("a chain")
        self.lattice = Lattice(G.n, self.r)
        if not isinstance(method, str) or method not in _METHODS:
            raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
        if executor is not None and not hasattr(executor, "submit"):
            raise ValueError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
        endless = isinstance(time_limit, float) and time_limit == math.inf
        limit = math.inf if endless else number(time_limit, "time_limit", 0)
        progress = None if progress is None else flag(progress, "progress")
        instead = alternatives(G.n, self.r)
        self._settings = Settings(method, worker_count(workers), executor, progress, limit, instead)

    def __repr__(self) -> str:
        remark = ", approximate" * self.G.approximate
        return f"Chain({self.G!r}, r={self.r}; {self.lattice.size_text} states{remark})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_transitions"}

    @property
    def method(self) -> str:
        """The method that was asked for. Each result says which one ran."""
        return self._settings.method

    def cost(
        self, target: SetLike | None = None, start: Any = "random", avoid: SetLike | None = None
    ) -> Cost:
        """Predict the time and memory of a hitting time, at once however large the chain is.

        Parameters
        ----------
        target, start, avoid
            As for `hitting_time`. They matter for two types, where going against selection costs
            more. With no target, the cost is that of the harder of the two fixations.

        Returns
        -------
        Cost
            The `method`, `seconds` and `bytes`, and whether it `fits`. Only a sparse walk of one
            member, whose cost depends on its neighbours, is built first.
        """
        t = 0 if self.G.time_dependent else None
        if self._is_walk():
            cost = Solver(self._at(0), np.ones(self.lattice.size, bool)).engine.cost()
            return replace(cost, bytes=2 * cost.bytes) if cost.method == "elimination" else cost
        if self.G.n != 2 or self.r < 256:
            return forecast.lattice_cost(self.G, self.lattice, t, self._settings)
        question = None
        if target is not None and self.r <= forecast.LARGEST_PLANNED:
            first = round(self.r * self._start(start).mean[0])
            question = first, np.logical_or(*self._stops(target, avoid, self.r, "the target"))
        return forecast.two_type_cost(self.G, self.r, t, question, self._settings)

    # Q

    def matrix(self, out: Floats | None = None, *, t: int | None = None) -> Floats:
        """Q as a dense array, row = from. A time-dependent G needs the generation `t`."""
        if out is None:
            _require_countable(self.lattice)
            size = self.lattice.size
            instead = "use sparse(tol) or operator(); the chain's questions need neither"
            require_memory(8 * size**2, f"a dense Q of {self.lattice.size_text} states", instead)
            out = np.empty((size, size))
        elif not (
            isinstance(out, np.ndarray)
            and self.lattice.log_size < 44
            and (out.shape, out.dtype) == ((self.lattice.size,) * 2, np.float64)
            and out.flags.carray
        ):
            raise ValueError(
                f"out must be a writable C-ordered float64 square of side {self.lattice.size_text}"
            )
        self._at(t).dense(out)
        return out

    def sparse(self, tol: float = 1e-12, *, t: int | None = None) -> csr_array:
        """Q in CSR form, each row less at most `tol` of its mass. It cannot decide rare events."""
        return self._at(t).sparse(number(tol, "tol", 0, 1))

    def operator(self, *, t: int | None = None) -> LinearOperator:
        """Q as a SciPy operator that never stores it: `Q @ v`, `x @ Q`, and the same on blocks."""
        from rhs_fast.chains.transitions.operator import as_operator

        return as_operator(self._at(t))

    @_timed
    def eigenvalues(self, k: int = 6) -> np.ndarray:
        """The k eigenvalues of Q of largest modulus, largest first, to about 1e-9 absolutely."""
        from rhs_fast.chains.spectral.eigenvalues import leading_eigenvalues

        k = whole(k, "k", 1)
        return leading_eigenvalues(self._solvable("eigenvalues"), k)

    # Its structure

    @property
    def is_ergodic(self) -> bool:
        """Whether some power of Q is positive (§4.2)."""
        return self._homogeneous("is_ergodic").structure.is_ergodic()

    @property
    def is_absorbing(self) -> bool:
        """Whether every closed set of states holds an absorbing state (§4.2)."""
        structure = self._homogeneous("is_absorbing").structure
        return int(np.count_nonzero(structure.closed >= 0)) == structure.classes

    @property
    def closed_classes(self) -> list[Ints]:
        """The lattice indices of each set of states that reach each other and nothing else."""
        return self._homogeneous("closed_classes").structure.closed_classes()

    # Its questions

    @_timed
    def stationary(self, start: Any = None) -> Distribution:
        """π, the long-run share of time in each state. With several closed classes it depends on
        `start`: it is then π_ν, which for an absorbing chain says where the population ends."""
        transitions = self._solvable("stationary")
        first, law = None if start is None else self._start(start), None
        if transitions.structure.classes > 1:
            if first is None:
                raise ValueError(self._name_classes(transitions))
            law = self._arrival(first)
        estimate, report, exactly = limits.stationary(transitions, law)
        return Distribution(self.G, self.lattice, estimate, report, exactly=exactly)

    @_timed
    def quasi_stationary(self, avoid: SetLike, start: Any = "random") -> Distribution:
        """The limit of the population's law, given that it has stayed out of `avoid`.

        `start` matters only where the other states do not all reach each other.
        """
        transitions = self._solvable("quasi_stationary")
        stops = bind(avoid, self.G, self.r, "avoid").mask()
        law = self._arrival(start)
        estimate, report, decay = quasi.quasi_stationary(transitions, law.value, stops)
        return Distribution(self.G, self.lattice, estimate, report, decay=decay)

    @_timed
    def distribution(
        self, generations: int, start: Any = "random", *, t: int | None = None
    ) -> Distribution:
        """The law of the population after that many generations.

        `t` is the start's generation: by default 0, or the age of a `Distribution`.
        """
        generations = whole(generations, "generations", most=int(1e308))
        _require_countable(self.lattice)
        first = self._start(start)
        t = first.generation if t is None else whole(t, "t")
        lattice, law, error = self._evolve(first, t, generations, False)
        return Distribution(
            self.G,
            lattice,
            law,
            Report("products", error),
            generation=t + generations,
            exactly=partial(self._evolve_exactly, first, t, generations),
            source=first,
        )

    @_timed
    def hitting_time(
        self, target: SetLike, start: Any = "random", avoid: SetLike | None = None
    ) -> HittingTime:
        """The first generation in `target`, unless one in `avoid` comes before it.

        A population in both sets counts as a hit.
        """
        transitions = self._solvable("hitting_time")
        stops = self._stops(target, avoid, self.r, "the target")
        first = self._start(start)
        if first.lattice == self.lattice:
            return HittingTime(
                Passage(transitions, self._arrival(first), *stops), self.G.approximate
            )
        # Generation 0 has another size, so it is judged on its own lattice.
        hit, missed = self._stops(target, avoid, first.lattice.r, None)
        exactly = (
            transitions.structure.graph is not None or first.lattice.size * self.lattice.size < 1e7
        )
        law, earlier = first._best() if exactly else first._law, ExtendedFloat.zeros(2)
        earlier[0], earlier[1] = law.value[hit].sum(), law.value[missed & ~hit].sum()
        going = law * Estimate(ExtendedFloat.of(~(hit | missed)))
        step = MultinomialTransitions(self.G, first.lattice, None, self._settings, self.lattice)
        total = Estimate(going.value.sum())
        steps = [(step, self.lattice)]
        arrival = (
            total
            * evolution.follow(steps, going / total, first.lattice, 1, exactly, self._settings)[1]
        )
        return HittingTime(Passage(transitions, arrival, *stops, 1, earlier), self.G.approximate)

    # Q at each time

    @cached_property
    def _transitions(self) -> Transitions:
        return self._build(self.lattice, None, self.lattice)

    def _build(self, lattice: Lattice, t: int | None, following: Lattice) -> Transitions:
        _require_countable(self.lattice)
        if lattice.r == following.r == 1:
            matrix = self.G._vertex_matrix(t)
            if matrix is not None:
                lost = matrix.data.min() < 1e-300
                return Walk(matrix, self.G._vertex_logs(t) if lost else None, self._settings)
        return MultinomialTransitions(self.G, lattice, t, self._settings, following)

    def _at(self, t: int | None) -> Transitions:
        t = optional_time(t)
        if self._schedule is not None:
            raise ValueError("only distribution can follow a population whose size changes")
        if self.G.time_dependent:
            return self._build(self.lattice, self.G._time(t), self.lattice)
        return self._transitions

    def _homogeneous(self, question: str) -> Transitions:
        self.G._require_homogeneous(question)
        return self._at(None)

    def _solvable(self, question: str) -> Transitions:
        """Q, unless the question is plainly too large, which is seen before allocating."""
        self.G._require_homogeneous(question)
        _require_countable(self.lattice)
        if self.r > 1 and self.lattice.size > 10**5 and "_transitions" not in self.__dict__:
            least = choose(lattice_costs(self.lattice, self._settings), self._settings)
            self._settings.admit(least, f"{question} on {self.lattice.size_text} states")
        return self._at(None)

    def _is_walk(self) -> bool:
        single = self.r == 1 and self._schedule is None and self.G.n < 2**31
        return single and self.G._vertex_matrix(0 if self.G.time_dependent else None) is not None

    # Starts and sets

    def _start(self, start: Any) -> Distribution:
        if isinstance(start, Distribution):
            if start.lattice.n != self.G.n:
                raise ValueError(f"start is over {start.lattice.n} types, not {self.G.n}")
            return start
        parsed, size = parse_start(start, self.G, self.r), self.lattice.size
        _require_room(self.lattice)
        if isinstance(parsed, FixedStart):
            law = ExtendedFloat.zeros(size)
            law[self.lattice.rank(parsed.counts())] = 1.0
        else:
            law = multinomials.law_of_draws(*parsed.law_and_logs(), self.lattice)
        return Distribution(self.G, self.lattice, Estimate(law / law.sum()), Report("products"))

    def _arrival(self, start: Any) -> Estimate:
        """The law of the first generation that has this chain's size."""
        first = self._start(start)
        exactly = self._transitions.structure.graph is not None  # then zeros decide what is reached
        return self._evolve(first, 0, int(first.lattice != self.lattice), exactly)[1]

    def _stops(
        self, target: SetLike, avoid: SetLike | None, r: int, name: str | None
    ) -> tuple[Bools, Bools]:
        hit = bind(target, self.G, r, name).mask()
        return hit, np.zeros_like(hit) if avoid is None else bind(avoid, self.G, r, None).mask()

    def _name_classes(self, transitions: Transitions) -> str:
        classes = transitions.structure.closed_classes()

        def name(states: Ints) -> str:
            counts = self.lattice.unrank(int(states[0]))
            first = {self.G.label(int(i)): int(counts[i]) for i in np.flatnonzero(counts)[:8]}
            return f"{first}" + (f" and {len(states) - 1:,} more states" if len(states) > 1 else "")

        names = "; ".join(map(name, classes[:6])) + "; ..." * (len(classes) > 6)
        return (
            f"the chain has {len(classes):,} closed classes ({names}), so where it settles depends "
            'on the start: give one, such as start="random"'
        )

    # Generations

    def _evolve(
        self, first: Distribution, t: int, generations: int, wide: bool
    ) -> tuple[Lattice, Estimate, float]:
        error = first.error
        lattice, law = first.lattice, first._best() if wide else first._law
        end, varies = t + generations, self.G.time_dependent or self._schedule is not None
        if varies or lattice != self.lattice:
            stop = end if varies else min(end, t + 1)
            lattice, law = evolution.follow(
                self._steps(lattice, t, stop, wide), law, lattice, stop - t, wide, self._settings
            )
            t = stop
        if t < end:
            limit = limits.Limit(self._transitions, law)
            law = evolution.advance(self._transitions, law, end - t, wide, limit, end)
            error += limit.error
        return lattice, law, error

    @_timed
    def _evolve_exactly(self, first: Distribution, t: int, generations: int) -> Estimate:
        return self._evolve(first, t, generations, True)[1]

    def _steps(
        self, lattice: Lattice, t: int, stop: int, wide: bool
    ) -> Iterator[tuple[evolution.Step, Lattice]]:
        """Each generation's Q, with the lattice that it leads to."""
        G, sizes = self.G, None
        flows = G.time_dependent and self.r == 1 and not wide and is_stochastic(G)
        for generation in range(t, stop):
            r = self.r if self._schedule is None else self._schedule(generation)
            following = Lattice(G.n, admitted_size(G, r))
            step: evolution.Step
            if flows and lattice.r == following.r == 1:
                step = evolution.Flow(G, generation)
            elif G.time_dependent or sizes != (lattice.r, following.r):
                _require_room(following)
                step, sizes = self._build(lattice, generation, following), (lattice.r, following.r)
            yield step, following
            lattice = following


def _require_countable(lattice: Lattice) -> None:
    if lattice.log_size > math.log(2**31 - 1):
        raise TooLargeError(
            f"the chain has {lattice.size_text} states; {alternatives(lattice.n, lattice.r)}"
        )


def _require_room(lattice: Lattice) -> None:
    _require_countable(lattice)
    size = (64 + 24 * min(lattice.n, lattice.r)) * lattice.size
    require_memory(
        size, "a distribution over the chain's states", alternatives(lattice.n, lattice.r)
    )
