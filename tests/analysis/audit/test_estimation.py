import pickle

import mpmath
import numpy as np
import pytest
from scipy.stats import binomtest

import rhs_fast as rhs
from reference.rules import genetic_rule, independent
from rhs_fast._util.progress import Progress
from rhs_fast.analysis.audit.offspring import breed
from support import assert_relative

LAW = np.array([0.6, 0.35, 0.0489, 1e-3, 1e-4, 0])
CONSTANT = rhs.Heuristic.from_function(lambda p: LAW, 6)


def test_recovers_a_genetic_algorithm_both_ways():
    fitness, p = [1, 2, 3, 5, 1, 1, 2, 4], [2, 0, 0, 1, 0, 1, 0, 1]
    truth = rhs.SGA(fitness, mutation=0.02, crossover=0.7)(p)
    step = genetic_rule(fitness, 0.02, 0.7)
    estimate = rhs.estimate_heuristic(step, p, 5, 8000, confidence=0.999, rng=0)
    assert ((estimate.lower <= truth) & (truth <= estimate.upper)).all() and estimate.spread
    assert (estimate.upper - estimate.lower).max() < 0.02
    np.testing.assert_allclose(estimate.from_inclusion, truth, atol=0.01)
    np.testing.assert_array_equal(np.asarray(estimate), estimate.mean)
    assert repr(pickle.loads(pickle.dumps(estimate))) == repr(estimate)


def test_one_child_gives_clopper_and_pearson():
    estimate = rhs.estimate_heuristic(independent(CONSTANT), np.eye(6)[0], 1, 500, rng=0)
    exact = [binomtest(round(500 * share), 500).proportion_ci() for share in estimate.mean]
    np.testing.assert_allclose(np.c_[estimate.lower, estimate.upper], exact, atol=1e-9)


@pytest.mark.parametrize(("r", "clump"), [(2, 1), (50, 1), (50, 2), (50, 50)])
def test_coverage_of_common_rare_and_unseen_types(r, clump):
    step, rng, covered = independent(CONSTANT, clump), np.random.default_rng(0), 0
    for _ in range(200):
        estimate = rhs.estimate_heuristic(step, np.eye(6)[0], r, 150, confidence=0.9, rng=rng)
        covered += (estimate.lower <= LAW) & (estimate.upper >= LAW)
    assert (covered >= 175).all()
    assert estimate.upper[-1] < 4 * 1.5 * clump / (150 * r)


def test_dependent_children_are_reported():
    estimate = rhs.estimate_heuristic(independent(CONSTANT, 2), np.eye(6)[0], 20, rng=0)
    assert not estimate.spread and "not independent" in repr(estimate)


def test_generations_that_never_vary_are_no_evidence_of_independence():
    estimate = rhs.estimate_heuristic(lambda counts, rng: counts, [1000, 0], 1000, 100)
    assert estimate.mean.tolist() == [1, 0] and estimate.upper[0] == 1
    assert_relative([estimate.lower[0], estimate.upper[1]], [0.025**0.01, 1 - 0.025**0.01], 1e-12)


@pytest.mark.parametrize("r", [1, 7, 10**15])
def test_inversion_keeps_relative_accuracy(r):
    chances = [0, 1e-280, 1e-30, 1e-9, 0.3, 1 - 1e-12, 1]
    with mpmath.workdps(400):
        power = mpmath.mpf(1) / r
        present = [1 - (1 - mpmath.mpf(x)) ** power for x in chances]
        absent = [1 - mpmath.mpf(x) ** power for x in chances]
    assert_relative(rhs.invert_inclusion(chances, r), present, 1e-14)
    assert_relative(rhs.invert_inclusion(chances, r, absent=True), absent, 1e-14)
    assert rhs.invert_inclusion(0.3, r) == pytest.approx(float(present[4]), rel=1e-14, abs=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda step: rhs.estimate_heuristic(step, [1, 2], 4), "sum to 3"),
        (lambda step: rhs.estimate_heuristic(step, [0.3, 0.7], 4), "multiples"),
        (lambda step: rhs.estimate_heuristic(step, [[2, 2]], 4), "one population"),
        (lambda step: rhs.estimate_heuristic(step, [2, 2], 4, confidence=95), "confidence"),
        (lambda step: rhs.estimate_heuristic(step, [2, 2], 4, 0), "generations"),
        (lambda step: rhs.estimate_heuristic(None, [2, 2], 4), "must be a function"),
        (lambda step: rhs.invert_inclusion([1.5], 4), "between 0 and 1"),
        (lambda step: rhs.invert_inclusion([0.5], 0), "at least 1"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(lambda counts, rng: counts)


@pytest.mark.kernel
@pytest.mark.parametrize("r", [1, 7, 10**15])
def test_inversion_at_every_scale_and_length(r):
    rng = np.random.default_rng(0)
    p = np.concatenate([10 ** -rng.uniform(0, 290, 300), rng.random(300), 1 - 0.5 ** np.arange(54)])
    with np.errstate(divide="ignore"):
        assert_relative(rhs.invert_inclusion(p, r), -np.expm1(np.log1p(-p) / r), 2e-15)
        p[:2] = 5e-324, 1
        assert_relative(rhs.invert_inclusion(p, r, absent=True), -np.expm1(np.log(p) / r), 2e-15)
    for bad in np.nan, -1e-300, 1 + 1e-15:
        with pytest.raises(ValueError, match=r"probability\[654\]"):
            rhs.invert_inclusion(np.append(p, bad), r)


@pytest.mark.kernel
@pytest.mark.parametrize("n, r", [(5, 20), (5, 10**9), (131, 100), (300, 3)])
def test_the_tallies_of_a_record(n, r):
    rng = np.random.default_rng(0)
    x, flags = rng.multinomial(r, np.full(n, 1 / n), 50), rng.random((3, n)) < 0.5
    stored = iter(x)
    offspring = breed(lambda *_: next(stored), x[0], 50, rng, Progress(False, "", 1))
    assert np.array_equal([offspring.totals, offspring.appearances], [x.sum(0), (x > 0).sum(0)])
    assert offspring.scatter == pytest.approx(50 * x.var(axis=0))
    totals, scatter = offspring.pools(flags[:, offspring.types])
    assert np.array_equal(totals, flags @ x.sum(axis=0))
    assert scatter == pytest.approx(50 * (flags @ x.T).var(axis=1))
