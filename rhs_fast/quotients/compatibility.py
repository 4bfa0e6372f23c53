"""Whether a heuristic can be followed on equivalence classes alone (§5.1)."""

from dataclasses import dataclass, fields

from rhs_fast._util.verdict import Verdict
from rhs_fast.algorithms.algorithm import Algorithm, as_algorithm
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.landscapes.partitions.partition import By, Partition
from rhs_fast.quotients import conditions
from rhs_fast.quotients.reduction import Reduction, certain
from rhs_fast.quotients.replacement import rule_obstacle


@dataclass(frozen=True, repr=False, eq=False)
class Compatibility:
    """Verdicts on a heuristic and a partition. It is true if `compatible` is.

    A verdict is true only if it is proved. A false one is `proved` if it is refuted, and otherwise
    the question is open.

    A population in a witness is a vector, or a dict from text to count where types are too many.

    The three sufficient conditions are None where G has no fitness, no such mutation, or no
    strings.

    Attributes
    ----------
    partition : Partition
        The classes that were asked about.
    compatible : Verdict
        Equivalent populations have equivalent next generations (Thms 13 and 14). The witness is
        two that do not.
    invariant : Verdict
        Populations that are uniform within each class stay so (Thm 19). The witness is one that
        does not.
    fitness_dominated : Verdict or None
        Equivalent elements have equal fitness, which makes selection compatible (Thm 20). The
        witness is the indices of two that do not.
    mutation_dominated : Verdict or None
        Equivalent masks are equally likely mutations (Thm 21).
    translation_uniform : Verdict or None
        The partition is uniform with respect to translation, which with `mutation_dominated` makes
        mutation compatible (Thm 21). The witness is the paper's (i, j, h, k).

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G = rhs.SGA(rhs.onemax(8), mutation=0.01, crossover=rhs.Uniform(1))
    >>> verdicts = rhs.compatibility(G, "unitation")
    >>> bool(verdicts.compatible), bool(verdicts.invariant)
    (False, True)
    """

    partition: Partition
    compatible: Verdict
    invariant: Verdict
    fitness_dominated: Verdict | None
    mutation_dominated: Verdict | None
    translation_uniform: Verdict | None

    def __bool__(self) -> bool:
        return bool(self.compatible)

    def __repr__(self) -> str:
        known = ((field.name, getattr(self, field.name)) for field in fields(self))
        lines = "".join(f"    {name}={value!r},\n" for name, value in known if value is not None)
        return f"Compatibility(\n{lines})"


def compatibility(G: Heuristic | Algorithm, by: By) -> Compatibility:
    """Whether G's classes can be followed without knowing their members (§5).

    Parameters
    ----------
    G : Heuristic or Algorithm
        The search. For an algorithm, `compatible` also needs the replacement rule to carry over,
        as in `quotient`. The other verdicts are about its heuristic.
    by : array_like, "fitness", "unitation" or Partition
        The classes. An array gives each element's label.

    Returns
    -------
    Compatibility
        The verdicts, with their reasons and witnesses. It is true if G is proved compatible.

    Raises
    ------
    ValueError
        If `by` does not label G's elements, or G is seen to be random.
    TooLargeError
        If G has too many types to list, and no closed form on these classes.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G = rhs.SGA(rhs.onemax(100), mutation=0.01, crossover=0)
    >>> bool(rhs.compatibility(G, "unitation"))
    True
    """
    algorithm = as_algorithm(G)
    G = algorithm.heuristic
    reduction = Reduction(G, by)
    partition, compatible = reduction.partition, certain(reduction.compatible)
    if compatible and (obstacle := rule_obstacle(algorithm, reduction)):
        compatible = Verdict(False, False, f"G is compatible, but {obstacle}")
    sufficient = (
        conditions.fitness_dominated(G, partition),
        conditions.mutation_dominated(G, partition),
        conditions.translation_uniform(G, partition),
    )
    return Compatibility(
        partition,
        compatible,
        certain(reduction.invariant),
        *(None if verdict is None else certain(verdict) for verdict in sufficient),
    )
