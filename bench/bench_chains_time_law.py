"""The questions of a `HittingTime`, each from a new chain, beside NumPy and SciPy."""

import numpy as np
import pytest
from scipy import linalg, sparse

import rhs_fast as rhs
from peers import chains, searches

TRAP = rhs.SGA([1, 0.9, 0.9, 1.2], mutation=0.02, crossover=0.5)


def dense_chain(r):
    """Ours, and the peer's Q with the states inside, a target and a start."""
    dense, target = chains.Dense(TRAP, r), rhs.contains(3, r // 2)
    hit = dense.states[:, 3] >= r // 2
    return (
        lambda **avoid: rhs.Chain(TRAP, r, workers=1).hitting_time(target, "00", **avoid),
        dense,
        hit,
    )


def parts(dense, inside, hit):
    """Q inside, the chances of a hit, and the start."""
    rows = dense()[inside]
    return rows[:, inside], rows @ hit, 1.0 * (dense.states[inside, 0] == dense.states[0].sum())


@pytest.mark.parametrize("r", [4, 12, 20])
@pytest.mark.parametrize("question", ["range", "far", "quantile", "std", "visits", "conditional"])
def test_dense_chain(compare, r, question):
    time, dense, hit = dense_chain(r)
    lost = (dense.states[:, 1] == r) & (question == "conditional")
    inside, near, far = ~hit & ~lost, np.arange(2000), np.floor(np.geomspace(1, 1e5, 200))

    def solves(count):
        Q, exits, x = parts(dense, inside, hit)
        factors, visits = linalg.lu_factor(np.eye(len(Q)) - Q, check_finite=False), []
        for _ in range(count):
            visits.append(x := linalg.lu_solve(factors, x, trans=1, check_finite=False))
        return exits, *visits

    def std():
        _, first, second = solves(2)
        return np.sqrt(2 * second.sum() - first.sum() - first.sum() ** 2)

    def conditional():
        exits, first, second = solves(2)
        return second @ exits / (first @ exits)

    job, ours, name, theirs = {
        "range": (
            "`HittingTime.cdf` at every time to 2,000",
            lambda: time().cdf(near),
            "NumPy steps",
            lambda: searches.arrivals(*parts(dense, inside, hit), len(near)),
        ),
        "far": (
            "`HittingTime.sf` at 200 times to 1e5",
            lambda: time().sf(far),
            "NumPy squaring",
            lambda: chains.survival(*parts(dense, inside, hit), far),
        ),
        "quantile": (
            "`HittingTime.quantile`",
            lambda: time().quantile(0.99),
            "NumPy squaring",
            lambda: searches.quantile(*parts(dense, inside, hit)[::2], 0.99),
        ),
        "std": ("`HittingTime.std`", lambda: time().std, "NumPy + LU", std),
        "visits": (
            "`HittingTime.visits`",
            lambda: time().visits[inside],
            "NumPy + LU",
            lambda: solves(1)[1],
        ),
        "conditional": (
            "the mean of `HittingTime.conditional`",
            lambda: time(avoid=rhs.contains(1, "all")).conditional.mean,
            "NumPy + LU",
            conditional,
        ),
    }[question]
    np.testing.assert_allclose(ours(), theirs(), rtol=1e-7, atol=1e-15)
    compare(f"{job}, {len(hit):,} states", ours, name, theirs)


@pytest.mark.parametrize("length", [37, 1000])
def test_climber(compare, length):
    f = rhs.onemax(length)
    G = rhs.quotient(rhs.EvolutionStrategy(f, mutation=1 / length), "unitation")
    Q = searches.elitist(searches.count_mutation(length, 1 / length, 1 / length), f.by_ones)
    Q, start = Q[:-1, :-1].copy(), G.uniform[:-1]

    def ours():
        return rhs.Chain(G, 1, workers=1).hitting_time("optimum").quantile(0.99)

    def theirs():
        return searches.quantile(Q, start, 0.99)

    assert ours() == theirs()
    compare(f"`HittingTime.quantile` of the (1+1) EA, ℓ = {length}", ours, "NumPy squaring", theirs)


@pytest.mark.parametrize("bits", [9, 12])
def test_annealer(compare, bits):
    f = np.random.default_rng(0).random(2**bits)
    G, inside = rhs.Annealing(f, "bit flips", 0.3), f > f.min()

    def ours():
        return rhs.Chain(G, 1, workers=1).hitting_time("optimum").cdf(np.arange(5000))

    def theirs():
        rows = sparse.csr_array(searches.annealing_matrix(f, 0.3))[inside]
        start = G.uniform[inside]
        return G.uniform[0] + searches.arrivals(rows[:, inside], rows @ ~inside, start, 5000)

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-9)
    job = f"`HittingTime.cdf` of annealing at every time to 5,000, 2^{bits} states"
    compare(job, ours, "SciPy steps", theirs)
