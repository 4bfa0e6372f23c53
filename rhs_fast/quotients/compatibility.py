"""Whether a heuristic can be followed on equivalence classes alone (§5.1)."""

from dataclasses import dataclass, fields

from rhs_fast._util.verdict import Verdict
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.landscapes.partitions.partition import By, Partition
from rhs_fast.quotients import conditions
from rhs_fast.quotients.reduction import Reduction, certain


@dataclass(frozen=True, repr=False, eq=False)
class Compatibility:
    """Verdicts on a heuristic and a partition. It is true if `compatible` is.

    A verdict is true only if it is proved. A false one is `proved` if it is refuted, and otherwise
    the question is open.

    A population in a witness is a vector, or a dict from text to count where types are too many.

    Attributes:
        compatible: equivalent populations have equivalent next generations (Thms 13 and 14). The
            witness is two that do not.
        invariant: populations that are uniform within each class stay so (Thm 19). The witness is
            one that does not.
        fitness_dominated: equivalent elements have equal fitness, which makes selection compatible
            (Thm 20). The witness is the indices of two that do not.
        mutation_dominated: equivalent masks are equally likely mutations (Thm 21).
        translation_uniform: the partition is uniform with respect to translation, which with the
            last makes mutation compatible (Thm 21). The witness is the paper's (i, j, h, k).

    The last three are None where G has no fitness, no such mutation, or no strings.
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


def compatibility(G: Heuristic, by: By) -> Compatibility:
    """Whether G's classes can be followed without knowing their members (§5).

    `by` is an array of labels, "fitness", "unitation" or a `Partition`.

    >>> import rhs_fast as rhs
    >>> bool(compatibility(rhs.SGA(rhs.onemax(100), mutation=0.01, crossover=0), "unitation"))
    True
    """
    reduction = Reduction(G, by)
    partition = reduction.partition
    sufficient = (
        conditions.fitness_dominated(G, partition),
        conditions.mutation_dominated(G, partition),
        conditions.translation_uniform(G, partition),
    )
    return Compatibility(
        partition,
        certain(reduction.compatible),
        certain(reduction.invariant),
        *(None if verdict is None else certain(verdict) for verdict in sufficient),
    )
