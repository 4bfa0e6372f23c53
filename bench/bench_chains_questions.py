"""Each question of a chain, and of a `Distribution`, beside NumPy and SciPy."""

import numpy as np
import pytest
from scipy import linalg, sparse, special, stats
from scipy.sparse.linalg import eigs, spsolve

import rhs_fast as rhs
from peers import chains as peers
from peers.chains import close, model

FIXED, LOST = rhs.contains(0, "all"), rhs.contains(1, "all")


def users_own(p):
    """Selection against common types, on rows of populations."""
    weights = p * (2 - p) + 0.01
    return weights / weights.sum(axis=-1, keepdims=True)


MODELS = {
    "a tournament": rhs.SGA(
        rhs.onemax(3), selection=rhs.Tournament(3), mutation=0.05, crossover=0.7
    ),
    "the user's function": rhs.Heuristic.from_function(users_own, 5, batched=True),
}


def case(kind, r):
    """A heuristic, its peer's Q, and their description."""
    G = MODELS.get(kind) or model(kind)
    name = kind if kind in MODELS else f"n = {kind}"
    return G, peers.Dense(G, r), f"{name}, {rhs.Lattice(G.n, r).size_text} states"


@pytest.mark.parametrize("peer", ["LU", "gth_solve"])
def test_stationary(compare, peer):
    G, r = model(4), 27
    solve = peers.lu_stationary if peer == "LU" else pytest.importorskip("quantecon").gth_solve
    small = rhs.Chain(G, 8)
    close(small.stationary().probabilities, solve(small.matrix()), atol=1e-15)
    Q = rhs.Chain(G, r).matrix()
    compare(
        "`Chain.stationary`, 4,060 states, building Q too, all cores",
        lambda: rhs.Chain(G, r, "elimination").stationary(),
        f"{peer}, given Q",
        lambda: solve(Q),
        0.8 if peer == "LU" else 30,
        threads=None,
    )


@pytest.mark.parametrize(
    ("kind", "r"), [(2, 10), (2, 99), (2, 1000), ("a tournament", 4), ("the user's function", 8)]
)
def test_stationary_of_smaller_chains(compare, kind, r):
    G, dense, name = case(kind, r)

    def ours():
        return rhs.Chain(G, r, workers=1).stationary().probabilities

    close(ours(), peers.lu_stationary(dense()), atol=1e-12)
    compare(f"`Chain.stationary`, {name}", ours, "NumPy + LU", lambda: peers.lu_stationary(dense()))


def test_fixation(compare):
    G = rhs.WrightFisher([[1.0002, 1.0001], [1.0001, 1]], 1e-8)

    def ours(r):
        time = rhs.Chain(G, r).hitting_time(FIXED, [1, r - 1], LOST)
        return time.probability, time.conditional.mean

    close(ours(1000), peers.fixation(G, 1000))
    compare(
        "`Chain.hitting_time`: probability and time of fixation, r = 20,000, all cores",
        lambda: ours(20000),
        "binom.pmf + solve_banded",
        lambda: peers.fixation(G, 20000),
        10,
        threads=None,
    )


def test_run_time_distribution(compare):
    G = rhs.quotient(rhs.EvolutionStrategy(rhs.jump(1000, 9), mutation=1e-3), "unitation")
    Q, start, times = rhs.Chain(G, 1).matrix(), G.uniform[::-1], np.logspace(4, 30, 200)
    inside = np.arange(G.n) != G.n - 1 - G.optima[0]

    def ours():
        return rhs.Chain(G, 1, workers=1).hitting_time("optimum").sf(times)

    def peer():
        return peers.survival(
            Q[inside][:, inside], Q[inside][:, ~inside].ravel(), start[inside], times
        )

    close(ours(), peer(), atol=1e-250)
    compare(
        "`HittingTime.sf` of the (1+1) EA on a 1000-bit jump, 200 times to 1e30",
        ours,
        "NumPy squaring",
        peer,
        10,
    )


@pytest.mark.parametrize("r", [4, 12, 20])
def test_mean_hitting_time(compare, r):
    G, dense, name = case(4, r)
    inside = dense.states[:, 3] < r // 2

    def ours():
        return rhs.Chain(G, r, workers=1).hitting_time(rhs.contains(3, r // 2), "00").mean

    def peer():
        A = np.eye(inside.sum()) - dense()[np.ix_(inside, inside)]
        return linalg.solve(A, np.ones(len(A)))[-1]

    close(ours(), peer())
    compare(f"`Chain.hitting_time`, its mean, {name}", ours, "NumPy + LU", peer)


@pytest.mark.parametrize(("n", "r"), [(4, 12), (2, 5000)])
def test_cost(compare, n, r):
    """A prediction should take a small part of the work that it predicts."""
    G = model(n)
    compare(
        f"`Chain.cost`, n = {n}, {rhs.Lattice(n, r).size_text} states",
        lambda: rhs.Chain(G, r, workers=1).cost(),
        "the hitting time that it predicts",
        lambda: rhs.Chain(G, r, workers=1).hitting_time(FIXED),
        10,
    )


def test_annealing(compare):
    G = rhs.Annealing(np.random.default_rng(0).random(2**12), "bit flips", 0.1)
    inside = np.arange(G.n) != G.optima[0]

    def ours():
        return rhs.Chain(G, 1, workers=1).hitting_time("optimum").mean

    def peer():
        A = sparse.eye_array(G.n) - G.matrix().T
        return spsolve(A.tocsr()[inside][:, inside], np.ones(G.n - 1)).sum() / G.n

    close(ours(), peer())
    compare("`Chain.hitting_time` of annealing, 4,096 states", ours, "SciPy spsolve", peer)


@pytest.mark.parametrize(
    ("kind", "r", "generations"),
    [
        (2, 10, 10),
        (2, 10, 500),
        (2, 99, 500),
        (2, 1000, 500),
        (4, 12, 100),
        (3, 70, 50),
        (8, 7, 50),
    ],
)
def test_distribution(compare, kind, r, generations):
    G, dense, name = case(kind, r)

    def ours():
        return rhs.Chain(G, r, workers=1).distribution(generations, 0).probabilities

    def peer():
        Q = dense()
        law = Q[-1]
        for _ in range(generations - 1):
            law = law @ Q
        return law

    close(ours(), peer(), atol=1e-250)
    job = f"`Chain.distribution` after {generations} generations, {name}"
    compare(job, ours, "NumPy, dense Q", peer)


def test_distribution_with_changing_sizes(compare):
    G, sizes = model(2), [200, 180, 120, 40, 40, 90, 150, 210, 260, 300]

    def ours():
        return rhs.Chain(G, sizes.__getitem__, workers=1).distribution(10, 0).probabilities

    def peer():
        law = np.eye(1, 201, 200)[0]
        for r in sizes:
            before, k = np.arange(len(law)), np.arange(r + 1.0)
            Q = np.log(G(np.column_stack([before, before[::-1]]))) @ np.array([k, r - k])
            Q += special.gammaln(r + 1) - special.gammaln(k + 1) - special.gammaln(r - k + 1)
            law = law @ np.exp(Q, out=Q)
        return law

    close(ours(), peer(), atol=1e-250)
    compare("`Chain.distribution` through 10 changing sizes", ours, "NumPy, dense Q", peer)


def test_likelihood_of_a_time_series(compare):
    G, r = model(2), 2000
    weights = [stats.binom.pmf(seen, 50, np.arange(r + 1) / r) for seen in range(25, 15, -1)]

    def ours():
        chain = rhs.Chain(G, r, workers=1)
        law = chain.distribution(0)
        for w in weights:
            law = chain.distribution(10, law).condition(w)
        return law.total_log_likelihood

    def peer():
        Q, law = peers.Dense(G, r)(), stats.binom.pmf(np.arange(r + 1), r, 0.5)
        for w in weights:
            for _ in range(10):
                law = law @ Q
            law = law * w
        return np.log(law.sum())

    close(ours(), peer())
    job = "`Distribution.condition`: likelihood of 10 samples over 100 generations, r = 2000"
    compare(job, ours, "NumPy, dense Q", peer)


@pytest.mark.parametrize(("n", "r"), [(2, 30), (8, 10)])
@pytest.mark.parametrize("question", ["draws", "mean", "probability", "log", "condition"])
def test_one_distribution(compare, n, r, question):
    chain, target = rhs.Chain(model(n), r, workers=1), rhs.contains(0, 2)
    law, states = chain.distribution(0), chain.lattice.states()
    p, logs, weights = law.probabilities, law.log_probabilities, -0.1 * states[:, 0]

    def posterior():
        joint = logs + weights
        joint = np.exp(joint - joint.max())
        return joint / joint.sum()

    job, ours, name, peer = {
        "draws": (
            "`Chain.distribution` of a random start",
            lambda: chain.distribution(0).probabilities,
            "multinomial.pmf",
            lambda: stats.multinomial.pmf(states, r, chain.G.uniform),
        ),
        "mean": (
            "`Distribution.mean`",
            lambda: rhs.Distribution.mean.func(law),
            "NumPy, given the states",
            lambda: p @ states / r,
        ),
        "probability": (
            "`Distribution.probability`",
            lambda: law.probability(target),
            "NumPy, given the states",
            lambda: p[states[:, 0] >= 2].sum(),
        ),
        "log": (
            "`Distribution.log_probability`",
            lambda: law.log_probability(target),
            "logsumexp, given the states",
            lambda: special.logsumexp(logs[states[:, 0] >= 2]),
        ),
        "condition": (
            "`Distribution.condition` on logarithms",
            lambda: law.condition(weights, log=True).probabilities,
            "NumPy",
            posterior,
        ),
    }[question]
    close(ours(), peer())
    compare(f"{job}, {len(p):,} states", ours, name, peer)


@pytest.mark.parametrize(("kind", "r"), [(2, 30), (4, 14), (2, 1000)])
def test_quasi_stationary(compare, kind, r):
    G, dense, name = case(kind, r)
    many = 5 * r // 7
    inside, avoid = dense.states[:, -1] < many, rhs.contains(G.n - 1, many)

    def ours():
        return rhs.Chain(G, r, workers=1).quasi_stationary(avoid).probabilities[inside]

    def peer():
        Q = dense()[np.ix_(inside, inside)].T
        values, vectors = np.linalg.eig(Q) if len(Q) < 60 else eigs(Q, 1)
        vector = vectors[:, values.real.argmax()].real
        return vector / vector.sum()

    close(ours(), peer(), atol=1e-12)
    compare(f"`Chain.quasi_stationary`, {name}", ours, "NumPy + ARPACK or eig", peer)


@pytest.mark.parametrize(("kind", "r"), [(2, 30), (4, 12), (2, 1000), (8, 7)])
def test_eigenvalues(compare, kind, r):
    G, dense, name = case(kind, r)

    def ours():
        return np.abs(rhs.Chain(G, r, workers=1).eigenvalues(6))

    def peer():
        Q = dense()
        values = np.linalg.eigvals(Q) if len(Q) < 60 else eigs(Q, 6, return_eigenvectors=False)
        return np.sort(np.abs(values))[:-7:-1]

    close(ours(), peer())
    compare(f"`Chain.eigenvalues`, 6, {name}", ours, "NumPy + ARPACK or eigvals", peer)
