"""Grids for three and four types against elimination, on seeded random problems."""

import numpy as np
import pytest

import rhs_fast as rhs
from support import LONG


def random_problem(seed):
    """(G, r, question). One in four has strong selection, which often makes a barrier."""
    rng = np.random.default_rng(seed)
    n = 4 if seed % 5 == 0 else 3
    r = int(rng.integers(16, 25) if n == 4 else rng.integers(30, 75))
    strength = rng.uniform(10, 40) if seed % 4 == 3 else rng.uniform(0, 5)
    fitness = np.exp(rng.uniform(-0.5, 0.5, (n, n) if rng.random() < 0.3 else n) * strength / r)
    fitness = (fitness + fitness.T) / 2
    rate = 10 ** rng.uniform(-12, -2)
    if n == 4 and fitness.ndim == 1 and rng.random() < 0.5:
        G = rhs.SGA(fitness, mutation=rate, crossover=rng.random())
    else:
        mutation = rate * 10 ** rng.uniform(-2, 0, (n, n)) * (rng.random((n, n)) < 0.8)
        np.fill_diagonal(mutation, 0)
        G = rhs.WrightFisher(fitness, mutation + np.diag(1 - mutation.sum(axis=1)))
    goal, home, other = rng.permutation(n)[:3].tolist()
    target = rhs.contains(goal, ["all", "all", 0.5, int(rng.integers(1, r))][rng.integers(4)])
    mixed = rng.multinomial(r, rng.dirichlet(np.ones(n)))
    start = [home, home, home, mixed, "random", {home: r - 1, goal: 1}][rng.integers(6)]
    avoid = None
    if rng.random() < 0.3:
        avoid = [rhs.contains(other, "all"), ~rhs.contains(home), rhs.contains(other, 0.6)][
            seed % 3
        ]
    return G, r, (target, start, avoid)


def agrees(seed, method):
    """False if the method declines. Otherwise its answers must be within its error."""
    G, r, question = random_problem(seed)
    try:
        time = rhs.Chain(G, r, method, workers=1).hitting_time(*question)
    except rhs.ConvergenceError:
        return False
    except ValueError as error:
        assert method == "quadrature" and "only one type" in str(error)
        return False
    exact = rhs.Chain(G, r, "elimination", workers=1).hitting_time(*question)
    assert time.method == method
    assert time.error <= {"collocation": 1e-5, "quadrature": 1e-8}[method]
    within = {"rel": time.error, "abs": 0}
    assert time.probability == pytest.approx(exact.probability, **within), seed
    assert time.mean == pytest.approx(exact.mean, **within), seed
    if exact.probability:
        assert time.conditional.mean == pytest.approx(exact.conditional.mean, **within), seed
        try:
            std = time.conditional.std
        except rhs.ConvergenceError:
            return True
        assert std == pytest.approx(exact.conditional.std, **within), seed
    return True


@pytest.mark.parametrize(("method", "step"), [("collocation", 1), ("quadrature", 5)])
def test_random_problems(method, step):
    seeds = [seed for seed in range(250 if LONG else 9) if step == 1 or seed % step][:200]
    answered = sum(agrees(seed, method) for seed in seeds)
    print(f"{method} declined {len(seeds) - answered} of {len(seeds)}")
    assert answered >= 0.6 * len(seeds)
