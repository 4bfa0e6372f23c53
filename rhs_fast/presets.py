"""The genetic algorithms of DEAP, pymoo and PyGAD on bits, in those libraries' own words.

Each function returns an `Algorithm`. The population's size is not among its arguments: that is the
r of `simulate`. docs/presets.md says what is the same as in each library, and what is not.
"""

from collections.abc import Collection
from typing import Any

from numpy.typing import ArrayLike

from rhs_fast._core.engines.libraries import Parents
from rhs_fast._core.engines.strings import LARGEST_POPULATION
from rhs_fast._util.checks import flag, number, whole
from rhs_fast.algorithms.algorithm import Algorithm
from rhs_fast.algorithms.libraries import (
    Cuts,
    DeapGeneration,
    Preset,
    PygadGeneration,
    PymooGeneration,
)
from rhs_fast.heuristics.genetic.operators.crossover import Crossover, OnePoint, TwoPoint, Uniform
from rhs_fast.heuristics.genetic.operators.flips import BitFlip
from rhs_fast.heuristics.genetic.operators.mutation import Flips, Mutation
from rhs_fast.heuristics.genetic.operators.selection import Tournament
from rhs_fast.heuristics.genetic.sga import SGA
from rhs_fast.landscapes.landscape import Landscape, as_landscape

__all__ = ["deap", "pygad", "pymoo"]

# Each library's crossovers, by their number of cuts.
_DEAP = {"cxUniform": 0, "cxOnePoint": 1, "cxTwoPoint": 2}
_PYMOO = {"UniformCrossover": 0, "SinglePointCrossover": 1, "TwoPointCrossover": 2}
_PYGAD = {"uniform": 0, "single_point": 1, "two_points": 2}
_MOST_ENTRANTS = 10_000  # to a tournament, each of whom is drawn


def deap(
    fitness: Landscape | ArrayLike,
    *,
    cxpb: float,
    mutpb: float,
    indpb: float,
    tournsize: int = 3,
    elite: int = 0,
    mate: str = "cxTwoPoint",
) -> Algorithm:
    """DEAP 1.4's `eaSimple`, with `selTournament` and `mutFlipBit`.

    Neighbouring winners of tournaments are crossed, both children are kept, and each may then be
    mutated. Only those that an operator touched are evaluated.
    It has an exact chain if r - elite is even.

    Parameters
    ----------
    fitness : Landscape or array_like
        On at least 2 bits. For your own function, use `Landscape.from_function`, with
        `minimize=True` for a negative weight.
    cxpb, mutpb : float
        The chance that a pair is crossed, and that an offspring is mutated.
    indpb : float
        The chance that mutation flips a given bit.
    tournsize : int, optional
        The entrants to a tournament, drawn with replacement: at most 10,000.
    elite : int, optional
        How many of the best stay, beside r - elite offspring. `eaSimple` itself keeps none.
    mate : {"cxTwoPoint", "cxOnePoint", "cxUniform"}, optional
        The crossover. `cxUniform` exchanges each bit with chance 1/2.

    Returns
    -------
    Algorithm

    Raises
    ------
    ValueError
        If an argument is out of range, or the strings are not of bits.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> ga = rhs.presets.deap(rhs.onemax(100), cxpb=0.5, mutpb=0.2, indpb=0.05)
    >>> runs = rhs.simulate(ga, 300, 1000, until="optimum", replicates=100, record=None, rng=0)
    >>> bool(35 < runs.hit_time.mean() < 43)
    True
    """
    landscape = _bits(fitness)
    call = _call("deap", landscape, locals())
    mutation = BitFlip(number(indpb, "indpb", 0, 1), number(mutpb, "mutpb", 0, 1))
    tournsize = whole(tournsize, "tournsize", 1, _MOST_ENTRANTS)
    count = _DEAP[_one_of(mate, "mate", _DEAP)]
    cuts = Cuts(count, 1, landscape.length - (count == 1), number(cxpb, "cxpb", 0, 1))
    G = _sga(landscape, tournsize, _crossover(cuts, landscape.length), mutation)
    return Preset(G, DeapGeneration(elite, tournsize=tournsize, cuts=cuts), 2, call)


def pymoo(
    fitness: Landscape | ArrayLike,
    *,
    crossover: str = "SinglePointCrossover",
    crossover_prob: float = 0.9,
    mutation_prob: float = 1.0,
    prob_var: float | None = None,
    n_offsprings: int | None = None,
    eliminate_duplicates: bool = True,
) -> Algorithm:
    """pymoo 0.6's `GA` with `BitflipMutation`. The defaults are those of its `BGA`.

    Parents win binary tournaments that are drawn without replacement. The best r of the parents and
    offspring survive, and the older wins a tie. It runs on strings, and has no exact chain.

    Parameters
    ----------
    fitness : Landscape or array_like
        On at least 2 bits. More is better, as everywhere here, but pymoo minimises: give its
        objective as `Landscape.from_function(f, length, minimize=True)`.
    crossover : {"SinglePointCrossover", "TwoPointCrossover", "UniformCrossover"}, optional
        The name of pymoo's class.
    crossover_prob, mutation_prob : float, optional
        Each operator's `prob`: the chance that a pair is crossed, and that a child is mutated.
    prob_var : float, optional
        The chance that mutation flips a given bit: 1 / length by default.
    n_offsprings : int, optional
        How many are bred in a generation: r by default.
    eliminate_duplicates : bool, optional
        Whether a child that equals a parent or an earlier child is discarded. Others are bred in
        its place, for at most 100 rounds.

    Returns
    -------
    Algorithm

    Raises
    ------
    ValueError
        If an argument is out of range, or the strings are not of bits.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> ga = rhs.presets.pymoo(rhs.onemax(100), crossover="TwoPointCrossover")
    >>> runs = rhs.simulate(ga, 100, 1000, until="optimum", replicates=100, record=None, rng=0)
    >>> bool(30 < runs.hit_time.mean() < 34)
    True
    """
    landscape = _bits(fitness)
    call, length = _call("pymoo", landscape, locals()), landscape.length
    rate = 1 / length if prob_var is None else number(prob_var, "prob_var", 0, 1)
    mutation = BitFlip(rate, number(mutation_prob, "mutation_prob", 0, 1))
    count = min(_PYMOO[_one_of(crossover, "crossover", _PYMOO)], length - 1)
    cuts = Cuts(count, 1, length - 1, number(crossover_prob, "crossover_prob", 0, 1))
    if n_offsprings is not None:
        n_offsprings = whole(n_offsprings, "n_offsprings", 1, LARGEST_POPULATION)
    rule = PymooGeneration(n_offsprings, flag(eliminate_duplicates, "eliminate_duplicates"), cuts)
    return Preset(_sga(landscape, 2, _crossover(cuts, length), mutation), rule, 2, call)


def pygad(
    fitness: Landscape | ArrayLike,
    *,
    num_parents_mating: int,
    parent_selection_type: str = "sss",
    K_tournament: int = 3,
    keep_elitism: int = 1,
    keep_parents: int = -1,
    crossover_type: str = "single_point",
    crossover_probability: float | None = None,
    mutation_probability: float | None = None,
    mutation_num_genes: int | None = None,
    mutation_percent_genes: float = 10,
) -> Algorithm:
    """PyGAD 3.9's `GA` with `gene_space=[0, 1]`, `gene_type=int` and its "random" mutation.

    Child k has parents k and k + 1 of a mating pool, counted in a circle. By default the pool is
    the best members, one elite stays, and every child has a tenth of its bits flipped. It runs on
    strings, and has no exact chain.

    Parameters
    ----------
    fitness : Landscape or array_like
        On at least 2 bits. For your own function, use `Landscape.from_function`.
    num_parents_mating : int
        The size of the mating pool: at most r.
    parent_selection_type : {"sss", "tournament", "rank", "rws", "random"}, optional
        How the pool is filled. "sss" takes the best, and the others draw with replacement.
    K_tournament : int, optional
        The entrants to a tournament: at most 10,000. More than r count as r.
    keep_elitism : int, optional
        How many of the best stay.
    keep_parents : int, optional
        If there is no elite, how many of the best stay; or -1 for the whole pool. Unless it is 0,
        a member that equals one of the pool is not evaluated again.
    crossover_type : {"single_point", "two_points", "uniform"}, optional
        The crossover, which leaves one child.
    crossover_probability : float, optional
        If given, parents do not pair in turn. For each child, every one of the pool is a candidate
        with this chance, and two of the candidates are drawn.
    mutation_probability : float, optional
        The chance that a given bit flips. It overrides the next two.
    mutation_num_genes : int, optional
        Exactly how many bits flip. It overrides the next.
    mutation_percent_genes : float, optional
        The same as a percentage of the length, rounded down, but at least one bit.

    Returns
    -------
    Algorithm

    Raises
    ------
    ValueError
        If an argument is out of range, or the strings are not of bits.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> ga = rhs.presets.pygad(rhs.onemax(100), num_parents_mating=10, mutation_num_genes=1)
    >>> runs = rhs.simulate(ga, 50, 1000, until="optimum", replicates=100, record=None, rng=0)
    >>> bool((runs.hit_time > 0).all())
    True
    """
    landscape = _bits(fitness)
    call, length = _call("pygad", landscape, locals()), landscape.length
    mating = whole(num_parents_mating, "num_parents_mating", 1, LARGEST_POPULATION)
    way = Parents[_one_of(parent_selection_type, "parent_selection_type", Parents.__members__)]
    entrants = whole(K_tournament, "K_tournament", 1, _MOST_ENTRANTS)
    elite = whole(keep_elitism, "keep_elitism", 0, LARGEST_POPULATION)
    kept = whole(keep_parents, "keep_parents", -1, mating)

    count, rate = _PYGAD[_one_of(crossover_type, "crossover_type", _PYGAD)], -1.0
    if crossover_probability is not None:
        rate = number(crossover_probability, "crossover_probability", 0, 1)
    cuts = Cuts(count, 0, length - (count == 1), rate)

    percent = number(mutation_percent_genes, "mutation_percent_genes", 0, 100)
    if percent == 0:
        raise ValueError("mutation_percent_genes must be above 0: use mutation_probability=0")
    flips = max(1, int(percent * length / 100))
    if mutation_num_genes is not None:
        flips = whole(mutation_num_genes, "mutation_num_genes", 1, length)
    mutation: Mutation = Flips(flips)
    if mutation_probability is not None:
        mutation = BitFlip(number(mutation_probability, "mutation_probability", 0, 1))

    nearest = _crossover(cuts._replace(rate=float(rate != 0)), length)
    G = _sga(landscape, entrants if way is Parents.tournament else 1, nearest, mutation)
    return Preset(G, PygadGeneration(way, mating, entrants, elite, kept, cuts), 1, call)


def _bits(fitness: Landscape | ArrayLike) -> Landscape:
    if callable(fitness) and not isinstance(fitness, Landscape):
        raise ValueError(
            "a fitness function needs its length: give Landscape.from_function(f, length), with "
            "minimize=True if less is better"
        )
    landscape = as_landscape(fitness)
    if not landscape.is_binary or landscape.length < 2:
        raise ValueError(
            f"presets are for strings of at least 2 bits, and not {landscape!r}: "
            "use an Algorithm of an SGA"
        )
    return landscape


def _one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def _crossover(cuts: Cuts, length: int) -> Crossover:
    if cuts.number == 2:
        return TwoPoint(cuts.rate, ends=cuts.last == length)
    return (OnePoint if cuts.number else Uniform)(cuts.rate)


def _sga(landscape: Landscape, entrants: int, crossover: Crossover, mutation: Mutation) -> SGA:
    return SGA(
        landscape,
        mutation=mutation,
        crossover=crossover,
        selection=Tournament(entrants),
        mutate="after",
    )


def _call(name: str, landscape: Landscape, arguments: dict[str, Any]) -> str:
    """The call as text, without the defaults."""
    defaults = {key: repr(value) for key, value in globals()[name].__kwdefaults__.items()}
    given = [
        f", {key}={value!r}"
        for key, value in arguments.items()
        if key not in ("fitness", "landscape") and defaults.get(key) != repr(value)
    ]
    return f"presets.{name}({landscape!r}{''.join(given)})"
