"""Seeded random problems of two types: quadrature is within its own `.error`, or declines."""

import numpy as np
import pytest
from scipy.stats import binom

import rhs_fast as rhs
from support import LONG


class Frequency(rhs.Heuristic):
    """Selection that depends on frequency, and may change abruptly at one."""

    batched = True

    def __init__(self, s, u, kink, jump):
        super().__init__(2)
        self.s, self.u, self.kink, self.jump = s, u, kink, jump

    def apply(self, p):
        x, y = p[..., 0], p[..., 1]
        x = x * np.exp(self.s * (np.abs(x - self.kink) + self.jump * (x > self.kink)))
        children = np.stack([x + self.u * y, y + self.u * x], axis=-1)
        return children / children.sum(axis=-1, keepdims=True)


def heuristic(rng, r):
    s, t = np.clip(rng.choice([-1, 1], 2) * 10 ** rng.uniform(-1, 2.3, 2) / r, -0.5, 0.5)
    u, v = 10 ** rng.uniform(-8, 1, 2) / r * (rng.random() < 0.8)
    kind = rng.choice(5, p=[0.3, 0.3, 0.3, 0.05, 0.05])
    if kind == 0:
        return rhs.WrightFisher([1 + s, 1], [[1 - u, u], [v, 1 - v]])
    if kind == 1:
        return rhs.WrightFisher([[1 + s, 1 + t], [1 + t, 1]], u)
    if kind == 2:
        return Frequency(s, u, rng.uniform(-0.3, 1.3), rng.integers(2))
    selection = rhs.Tournament(2) if kind == 3 else rhs.Truncation(0.98)
    return rhs.SGA([2, 1], selection=selection, mutation=rng.choice([1e-4, 0.1]), crossover=0)


def problem(seed):
    """A function from a method to a result and some of its answers."""
    rng, kind = np.random.default_rng(seed), seed % 5
    r = int(rng.integers(300, 900) if kind in (1, 4) else rng.integers(500, 4000))
    G, (low, first, high) = heuristic(rng, r), np.sort(rng.choice(r - 1, 3, False) + 1).tolist()
    start = [[first, r - first], [1, r - 1], "random"][rng.choice(3, p=[0.6, 0.2, 0.2])]
    above = [rhs.contains(0, "all"), rhs.contains(0, high), lambda c: c[:, 0] >= high]
    target = above[rng.integers(3)]
    avoid = [None, rhs.contains(1, "all"), ~rhs.contains(0, low)][rng.integers(3)]
    generations, seen = int(10 ** rng.uniform(0, 3.5)), int(rng.integers(21))

    def hitting(chain):
        time = chain.hitting_time(target, start, avoid)
        answers = [time.probability, time.mean, time.visits]
        if time.probability > 1e-200 and (given := time.conditional).mean < 1e200:
            answers += [given.mean, given.std, given.visits]
            if kind == 1:
                times = np.floor(given.mean * np.array([0.3, 1, 4]))
                answers += [time.cdf(times), given.sf(times), given.quantile([0.01, 0.5, 0.99])]
        return time, answers

    def summary(law, *more):
        return law, [law.mean, law.probability(target), law.probabilities, *more]

    def solve(method):
        chain = rhs.Chain(G, r, method, workers=1)
        if kind < 2:
            return hitting(chain)
        if kind == 2:
            return summary(chain.stationary(start))
        if kind == 3:
            law = chain.quasi_stationary(above[1] | rhs.contains(1, "all"), [first, r - first])
            return summary(law, law.decay)
        law = chain.distribution(generations, start)
        law = law.condition(0.001 + binom.pmf(seen, 20, np.arange(r + 1) / r))
        law = rhs.Chain(G, lambda t: r + 40 * (t % 7), method, workers=1).distribution(9, law)
        return summary(law, np.exp(law.total_log_likelihood))

    return solve


def declines(seed):
    solve = problem(seed)
    exact, expected = solve("elimination")
    try:
        result, answers = solve("quadrature")
    except rhs.ConvergenceError:
        return True
    assert result.method == "quadrature"
    assert result.error < 1.1e-8 + exact.error
    for answer, value in zip(answers, expected, strict=True):
        tolerance = result.error + exact.error
        np.testing.assert_allclose(answer, value, tolerance, 1e-249, err_msg=f"seed {seed}")
    return False


@pytest.mark.parametrize("seed", range(10))
def test_a_few_random_problems(seed):
    assert not declines(seed)


@pytest.mark.skipif(not LONG, reason="takes a minute")
def test_200_random_problems():
    declined = [seed for seed in range(200) if declines(seed)]
    print(f"\nquadrature declined {len(declined)} of 200: {declined}")
    assert len(declined) <= 20
