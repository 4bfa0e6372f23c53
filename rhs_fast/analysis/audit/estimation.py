"""Recovering G(p) from a transition rule τ that can only be run.

G(p) is the expected next generation (Thm 2), so the mean of many estimates it. If children are
independent, it also follows from the chance of inclusion (§3.2):

    G(p)_i = 1 - (1 - Pr{i ∈ τ(p)})^(1/r).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.runtime.vectors import as_weights
from rhs_fast._util.checks import finite_array, flag, frozen, number, whole
from rhs_fast._util.immutable import Immutable, immutable
from rhs_fast._util.progress import Progress
from rhs_fast._util.streams import as_generator
from rhs_fast._util.types import Floats, Seed
from rhs_fast._util.verdict import Verdict
from rhs_fast.analysis.audit import traits
from rhs_fast.analysis.audit.findings import Trial, judge_spread
from rhs_fast.analysis.audit.offspring import Offspring, Rule, breed, check_request
from rhs_fast.populations.counts import as_counts

_ALPHA = 1e-3  # of the verdict on the spread
_FEWEST_VARIED = 30  # generations that must vary before children are taken to be independent


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Immutable):
    """G at one population, as measured. `np.asarray(estimate)` is its `mean`.

    Attributes
    ----------
    mean : ndarray, shape (n,)
        Each type's share of all the children.
    lower, upper : ndarray, shape (n,)
        A confidence interval for each type.
    inclusion : ndarray, shape (n,)
        The share of generations in which each type appeared.
    spread : Verdict
        Whether children vary as independent draws do. If not, `mean` is still the expected next
        generation, but the rule is not r draws from it.
    confidence : float
        The level of the intervals.
    generations, r : int
        How many generations were bred, and their size.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> step = lambda counts, rng: rng.multinomial(10, counts * [1, 3] / (counts @ [1, 3]))
    >>> estimate = rhs.estimate_heuristic(step, [5, 5], 10, confidence=0.999, rng=0)
    >>> bool(estimate.lower[1] < 0.75 < estimate.upper[1])
    True
    """

    _built_by = "estimate_heuristic(step, p, r)"

    mean: Floats
    lower: Floats
    upper: Floats
    inclusion: Floats
    spread: Verdict
    confidence: float
    generations: int
    r: int

    @property
    def from_inclusion(self) -> Floats:
        """The estimate of §3.2. It needs independent children, and is 1 for a type always seen."""
        return invert_inclusion(self.inclusion, self.r)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.mean, dtype, copy=copy)

    def __repr__(self) -> str:
        mean = np.array2string(self.mean, precision=4, threshold=8, separator=", ")
        error = np.maximum(self.upper - self.mean, self.mean - self.lower).max()
        return (
            f"Estimate({mean}, each within {error:.2g} at {100 * self.confidence:g}% confidence, "
            f"from {self.generations:,} generations of {self.r:,}"
            f"{'' if self.spread else '; children are not independent'})"
        )


def invert_inclusion(probability: ArrayLike, r: int, *, absent: bool = False) -> Floats:
    """G(p)_i from the probability that type i is in the next generation of r (§3.2).

    Parameters
    ----------
    probability : float or array_like
        Each type's chance of appearing at least once.
    r : int
        The population size.
    absent : bool, default False
        Whether the complements are given instead, as for a chance too near 1 to write down.

    Returns
    -------
    float or ndarray
        1 - (1 - probability)^(1/r), with its relative accuracy however small it is.

    Raises
    ------
    ValueError
        If a probability is outside [0, 1].

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.invert_inclusion([0.75, 2e-30], 2)
    array([5.e-01, 1.e-30])
    """
    r, absent = whole(r, "r", 1), flag(absent, "absent")
    p = finite_array(probability, "probability", least=0, most=1)
    with np.errstate(divide="ignore"):
        log_absence = np.log(p) if absent else np.log1p(-p)
    return abs(np.expm1(log_absence / r))


def estimate_heuristic(
    step: Rule,
    p: ArrayLike,
    r: int,
    generations: int | None = None,
    *,
    confidence: float = 0.95,
    rng: Seed = None,
    progress: bool | None = None,
) -> Estimate:
    """Measure G(p) by running anyone's code for one generation many times from p.

    Parameters
    ----------
    step : callable
        `step(counts, rng)` is given an int64 vector with the parents' count of each type, and
        returns the next generation's: as many whole numbers, which sum to r.
    p : array_like, shape (n,)
        The population, as counts or as proportions that are multiples of 1/r.
    r : int
        The population size.
    generations : int, optional
        Calls of `step`, at least 2. By default enough for 100,000 children, within 1,000 to 20,000.
    confidence : float, default 0.95
        The chance that one type's interval holds its true value.
    rng : int, SeedSequence or Generator, optional
        The source of randomness. `step` is handed the generator.
    progress : bool, optional
        Whether to show a bar. By default one is shown on a terminal, for long work.

    Returns
    -------
    Estimate

    Raises
    ------
    ValueError
        If p is no population of r, or `step` returns anything but one generation's counts.
    TooLargeError
        If there would be over 1e12 children, or their record does not fit in memory.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> step = lambda counts, rng: rng.multinomial(10, counts * [1, 3] / (counts @ [1, 3]))
    >>> rhs.estimate_heuristic(step, [5, 5], 10, rng=0).mean.round(2)
    array([0.25, 0.75])
    """
    r, shape = whole(r, "r", 1), as_weights(p).shape
    if len(shape) != 1:
        raise ValueError(f"p must be one population, not an array of shape {shape}")
    if not 0 < number(confidence, "confidence") < 1:
        raise ValueError(f"confidence must lie strictly between 0 and 1, not {confidence}")
    if generations is None:
        generations = min(20_000, max(1_000, math.ceil(100_000 / r)))
    n, generations = shape[0], whole(generations, "generations", 2)
    check_request(step, n, r, generations)
    parents = as_counts(p, n, r, "p")
    with Progress(progress, "estimate", generations) as bar:
        offspring = breed(step, parents, generations, as_generator(rng), bar)

    mean = offspring.totals / offspring.children
    starts = [-(-n * k // 4) for k in (1, 2, 3)]
    quarters = np.arange(0, 4 * n, 4) // n
    families = {
        "type": traits.each_type(offspring, mean, "are type {}".format),
        "novelty": traits.by_novelty(offspring, mean, parents),
        "order": traits.at_least(
            offspring, mean, quarters, [f"are type {i} or above" for i in starts]
        ),
    }
    spread, _, overdispersion = judge_spread(
        [Trial(parents, "type {}".format, offspring, families)], _ALPHA
    )
    commonest = mean.argmax()
    if np.delete(offspring.appearances, commonest).max(initial=0) < _FEWEST_VARIED:
        varied = np.count_nonzero(offspring.count(offspring.types != commonest))
        overdispersion = r if varied < _FEWEST_VARIED else overdispersion
    lower, upper = _intervals(families["type"], offspring, overdispersion, confidence)
    inclusion = offspring.appearances / generations
    mean, lower, upper, inclusion = map(frozen, (mean, lower, upper, inclusion))
    return Estimate(mean, lower, upper, inclusion, spread, float(confidence), generations, r)


def _intervals(
    types: traits.Traits, offspring: Offspring, overdispersion: float, confidence: float
) -> tuple[Floats, Floats]:
    """Clopper and Pearson's intervals, with children in clumps of d counted as one in d.

    d is at least 1, so independent children get the exact interval or a wider one. It is a type's
    own variance ratio, raised by Student's factor for being estimated, or the worst one seen.
    """
    from scipy.special import betainccinv, betaincinv, ndtri, stdtrit

    tail, children = (1 - confidence) / 2, offspring.children
    student = (stdtrit(offspring.generations - 1, tail) / ndtri(tail)) ** 2 if tail < 0.5 else 1
    clumps = np.maximum(types.ratios * student, overdispersion)
    clumps = np.minimum(clumps, offspring.r)
    # Rare types share a few pairs of values, and the inverse beta function is slow.
    pairs, pair = np.unique((types.totals + 1j * (children - types.totals)) / clumps, False, True)
    hits, misses = pairs.real, pairs.imag
    unseen = -math.expm1(math.log(tail) * min(overdispersion, offspring.r) / children)
    lower, upper = np.zeros(offspring.n), np.full(offspring.n, unseen)
    lower[types.listed] = betaincinv(hits, misses + 1, tail)[pair]
    upper[types.listed] = np.where(misses > 0, betainccinv(hits + 1, misses, tail), 1)[pair]
    return lower, upper
