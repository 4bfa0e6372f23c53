"""Large populations of two types, beside the whole lattice."""

import os

import numpy as np
import pytest
from scipy.stats import binom

import rhs_fast as rhs
from checks import within

TITLE = "Large populations of two types"
LONG = pytest.mark.skipif(os.environ.get("RHS_FAST_LONG") != "1", reason="set RHS_FAST_LONG=1")


def fixation(r, method="auto"):
    """Of one copy, whose advantage is about 60 / r."""
    chain = rhs.Chain(
        rhs.WrightFisher([1 + 2.0 ** -round(np.log2(r / 60)), 1]), r, method, workers=1
    )
    return chain.hitting_time(rhs.contains(0, "all"), [1, r - 1], rhs.contains(1, "all"))


def chance_and_time(r, method="auto"):
    time = fixation(r, method)
    return time.probability, time.conditional.mean


@pytest.mark.parametrize(
    ("r", "target"),
    [(10**5, 100), pytest.param(10**6, 10, marks=LONG), pytest.param(10**9, 0.5, marks=LONG)],
)
def test_fixation(compare, r, target):
    compare(
        "Chance and time of fixation",
        f"r = {r:,}",
        lambda: chance_and_time(r),
        "elimination at r = 100,000",
        lambda: chance_and_time(10**5, "elimination"),
        target,
        check=within(1e-9) if r == 10**5 else None,
    )


@pytest.mark.parametrize("r", [10**4, 10**6])
def test_median(compare, r):
    compare(
        "Median time of fixation",
        f"r = {r:,}",
        lambda: fixation(r).conditional.quantile(0.5),
        "its mean",
        lambda: fixation(r).conditional.mean,
        1 / 50,
        check=within(0.1),
    )


def test_thousands_of_generations(compare):
    r, G = 5000, rhs.WrightFisher([[1.002, 1.012], [1.012, 1]], 1e-6)
    samples = [(780, 1, 22), (2660, 15, 20), (2840, 12, 20), (3180, 15, 36), (3300, 18, 38)]
    weights = {t: binom.pmf(k, n, np.arange(r + 1) / r) for t, k, n in samples}

    def likelihood(method):
        chain = rhs.Chain(G, r, method, workers=1)
        law = chain.distribution(0, [1, r - 1])
        for t, w in weights.items():
            law = chain.distribution(t - law.generation, law).condition(w)
        return law.total_log_likelihood

    compare(
        "Five samples over 3,300 generations, by condition",
        f"r = {r:,}",
        lambda: likelihood("auto"),
        "the whole lattice",
        lambda: likelihood("elimination"),
        check=within(1e-9),
    )
