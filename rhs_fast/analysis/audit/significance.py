"""Tests of one trait's counts x_1, ..., x_T in T generations of r: K children out of N = rT.

The mean and the spread are tested on separate parts of the data. The mean's test uses K. The
spread's tests are conditional on K, and so do not depend on the chance of the trait: if children
are independent, the counts have the law ∏ C(r, x_t) / C(N, K) whatever it is. All are bounds that
hold for every T and r, however rare the trait; none is a normal approximation. Everything is
returned as the logarithm of a p-value.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from rhs_fast._util.types import Floats
from rhs_fast.analysis.audit.offspring import Offspring
from rhs_fast.analysis.audit.traits import Traits

_MOST_EXAMINED = 2  # traits of one family whose spread is examined, in each direction

#: Overdispersion weakens the evidence on the mean once its own p-value is below this.
LOG_SUGGESTIVE = math.log(0.05)


def mean_evidence(traits: Traits, offspring: Offspring, overdispersion: float) -> Floats:
    """Chernoff's bound 2 exp(-N D(K/N ‖ chance)) for each trait, times the size of the family.

    Children that come in clumps of d count as N / d. A trait's d is its own variance ratio, or the
    `overdispersion` seen elsewhere if that is more: a rare trait may never have shown its own.
    At d = r this is Hoeffding's bound, which holds for any dependence within a generation.
    """
    from scipy.special import rel_entr

    children = offspring.children
    divergence = rel_entr(traits.totals / children, traits.chance)
    divergence += rel_entr((children - traits.totals) / children, traits.against)
    clumps = np.minimum(np.maximum(traits.ratios, overdispersion), offspring.r)
    return math.log(2 * traits.size) - children / clumps * divergence


def spread_evidence(traits: Traits, offspring: Offspring) -> Iterator[tuple[float, int, float]]:
    """(log p times the family's size, trait, variance ratio) for those that look wrong.

    Passing over the others can only make the test more cautious.
    """
    ratios, surplus = traits.ratios, abs(traits.ratios - 1)
    if surplus.max(initial=0) <= (least := 4 / math.sqrt(offspring.generations)):
        return
    rarer = np.minimum(traits.totals, offspring.children - traits.totals)
    (odd,) = np.nonzero((surplus > least) & (surplus * rarer > 3))
    odd = odd[np.argsort(ratios[odd], kind="stable")]
    for j in {*odd[:_MOST_EXAMINED].tolist(), *odd[-_MOST_EXAMINED:].tolist()}:
        counts = traits.per_generation(j)
        counts = counts if traits.totals[j] == rarer[j] else offspring.r - counts
        test = _too_wide if ratios[j] > 1 else _too_narrow
        yield math.log(2 * traits.size) + test(counts, offspring.r), j, float(ratios[j])


def _log_choose(n: float, k: Floats | float) -> Floats:
    from scipy.special import betaln

    return -math.log1p(n) - betaln(k + 1, n - k + 1)


def _too_wide(counts: Floats, r: int) -> float:
    """Markov's inequality for the likelihood ratio of a mixture of beta-binomial laws."""
    from scipy.special import betaln, logsumexp

    total, children = counts.sum(), r * len(counts)
    x, times = np.unique(counts, return_counts=True)
    concentration = np.geomspace(0.01, 30 * r, 24)[:, None]
    a, b = concentration * total / children, concentration * (children - total) / children
    likelihoods = (betaln(x + a, r - x + b) - betaln(a, b)) @ times
    return float(math.log(len(a)) - logsumexp(likelihoods) - _log_choose(children, total))


def _too_narrow(counts: Floats, r: int) -> float:
    """Chernoff's bound on the lower tail of Σ z², where z = (x - mean) / deviation, given Σ z = 0.

    For any θ ≥ 0 and η it is exp(θ Σ z²) (E exp(ηz - θz²))^T / P(K), under the binomial law.
    """
    from scipy.optimize import minimize

    total, children = counts.sum(), r * len(counts)
    share, mean = total / children, counts.mean()
    deviation = math.sqrt(mean * (1 - share))
    reach = 12 * deviation + 30  # the binomial law has under 1e-30 beyond
    x = np.arange(max(0, math.floor(mean - reach)), min(r, math.ceil(mean + reach)) + 1.0)

    def log_binomial(k: Floats, trials: int) -> Floats:
        return _log_choose(trials, k) + k * math.log(share) + (trials - k) * math.log1p(-share)

    z, log_law = (x - mean) / deviation, log_binomial(x, r)
    features = np.stack([counts.var() / deviation**2 - z**2, z])

    def cumulant(tilt: Floats) -> tuple[float, Floats]:
        exponents = log_law + tilt @ features
        weights = np.exp(exponents - exponents.max())
        return exponents.max() + math.log(weights.sum()), features @ weights / weights.sum()

    best = minimize(cumulant, np.zeros(2), jac=True, bounds=[(0, 100), (-100, 100)])
    return float(len(counts) * best.fun - log_binomial(total, children))
