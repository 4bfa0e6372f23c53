"""What every heuristic offers: calls, flows, composition, time and differentials."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import rhs_fast as rhs
from support import assert_relative

SGA = rhs.SGA([1, 0.5, 0.5, 1.2], mutation=0.01, crossover=0.8)
A = np.array([[1, 0, 2, 0], [3, 1, 0, 0], [0, 1, 1, 1e-30], [0, 0, 0, 5.0]])
P = np.array([0.1, 0.2, 0.3, 0.4])


class Squares(rhs.Heuristic):
    def apply(self, p):
        return p * p / (p @ p)


class Called(rhs.Heuristic):
    def __call__(self, p):
        return SGA(p)


HEURISTICS = {
    "sga": SGA,
    "function": rhs.Heuristic.from_function(SGA, 4),
    "batched": rhs.Heuristic.from_function(SGA, 4, batched=True),
    "subclass": Squares(4),
    "dense": rhs.Linear(A),
    "sparse": rhs.Linear(sparse.coo_matrix(A)),
    "operator": rhs.Linear(aslinearoperator(A)),
    "compiled composition": SGA @ rhs.Linear(A),
    "mixed composition": Squares(4) @ SGA,
    "diploid": rhs.WrightFisher(A + A.T, 0.1, 0.3),
}
every = pytest.mark.parametrize("G", HEURISTICS.values(), ids=HEURISTICS)


@every
def test_any_dtype_order_and_stride(G):
    batch = np.random.default_rng(0).integers(1, 9, (3, 7, 4))
    expected = np.array([[G(row / row.sum()) for row in rows] for rows in batch])
    strided = np.repeat(batch, 2, axis=-1)[..., ::2]
    for p in (
        batch,
        batch.tolist(),
        np.asfortranarray(batch, np.float32),
        strided,
        batch.astype(">f8"),
    ):
        assert_relative(G(p), expected, 1e-14)
    for out in (np.empty((3, 7, 4)), np.empty((4, 7, 3)).T):
        assert G(batch, out=out) is out
        assert_relative(out, expected, 1e-14)
    assert G(np.empty((0, 4))).shape == (0, 4)


@every
def test_flow(G):
    orbit = G.orbit([1, 2, 3, 4], 3)
    assert_relative(orbit, [P, G(P), G(G(P)), G(G(G(P)))], 1e-13)
    for steps in range(4):
        assert_relative(G.iterate([1, 2, 3, 4], steps), orbit[steps], 1e-13)
    assert_relative(G.orbit([P] * 20, 3)[:, 19], orbit, 1e-13)
    assert_relative(G.iterate([P] * 20, 2)[19], orbit[2], 1e-13)
    assert G.orbit(P, 0).shape == (1, 4)


@every
def test_differential(G):
    ahead, behind = (P + h * (np.eye(4) - P) for h in (1e-6, -1e-6))
    J = G.jacobian(10 * P)
    np.testing.assert_allclose(J, (G(ahead) - G(behind)).T / 2e-6, atol=1e-8)
    operator, v = G.differential(P), np.array([1, 2j, -1, 3])
    np.testing.assert_allclose(operator @ v, J @ v, atol=1e-13)
    np.testing.assert_allclose(operator.T @ np.eye(4), J.T, atol=1e-13)
    at_many = G.rhs_linearize(np.array([G.uniform, P]))
    np.testing.assert_allclose(at_many.vjp(np.eye(2, 4))[1], J[1], atol=1e-10)


@pytest.mark.parametrize("p", [P, [1, 0, 0, 0], [0.5, 1e-12, 0, 0.5]])
def test_numerical_differentials_are_accurate_on_the_boundary_too(p):
    np.testing.assert_allclose(HEURISTICS["function"].jacobian(p), SGA.jacobian(p), atol=1e-10)


@pytest.mark.parametrize("f", [lambda p: np.eye(2)[p.argmax()], lambda p: [p.max(), p.min()]])
def test_numerical_differentials_refuse_jumps_and_corners(f):
    with pytest.raises(ValueError, match="no differential"):
        rhs.Heuristic.from_function(f, 2).jacobian([0.5, 0.5])


@every
def test_pickles(G):
    assert np.array_equal(G(P), pickle.loads(pickle.dumps(G))(P))


@every
@pytest.mark.parametrize(
    ("p", "message"),
    [
        ([0.3, 0.3, 0, 0], "sums to 0.6"),
        ([0, 0, 0, 0], "all zeros"),
        ([1, np.nan, 0, 0], "finite, but entry 1"),
        ([1, np.inf, 0, 0], "finite"),
        ([1.5, -0.5, 0, 0], "non-negative"),
        ([1e300, 0, 0, 0], "too large"),
        ([P] * 40 + [P / 2], "row 40"),
        ([0.5, 0.5], "4 entries"),
        ([], "4 entries"),
        (1, "vector"),
        ("0110", "real numbers"),
        (P + 0j, "real numbers"),
    ],
)
def test_bad_populations(G, p, message):
    for call in (G, lambda p: G.iterate(p, 2), lambda p: G.orbit(p, 2)):
        with pytest.raises(ValueError, match=message):
            call(p)


@every
def test_bad_outputs(G):
    buffer, locked = np.tile(P, 3), np.empty(4)
    locked.flags.writeable = False
    for out, message in [
        (buffer[2:6], "overlaps"),
        (buffer[:8:2], "overlaps"),
        (locked, "read-only"),
        (np.empty(5), "shape"),
        (np.empty(4, np.float32), "float64"),
    ]:
        with pytest.raises(ValueError, match=message):
            G(buffer[:4], out=out)


def test_float32_softmax_and_negative_zero_are_accepted():
    logits = np.exp(np.random.default_rng(0).normal(size=64).astype(np.float32))
    G = rhs.Linear(np.eye(64))
    assert G(logits / logits.sum()).sum() == pytest.approx(1, abs=1e-15)
    assert G(np.r_[1, np.full(63, -0.0)])[0] == 1


@pytest.mark.parametrize(
    ("result", "message"),
    [(None, "vector"), ([1, 2], "4 entries"), (2 * P, "sums to"), ([P], "shape"), (-P, "negative")],
)
def test_a_function_that_returns_rubbish(result, message):
    with pytest.raises(ValueError, match=f"result.*{message}"):
        rhs.Heuristic.from_function(lambda p: result, 4)(P)


def test_a_function_may_change_its_argument():
    def reverse(p):
        p[:] = p[::-1].copy()
        return p

    assert_relative(rhs.Heuristic.from_function(reverse, 4).orbit(P, 2), [P, P[::-1], P], 1e-15)


def test_subclasses():
    assert_relative(Called(4).iterate([P, P], 2)[1], SGA(SGA(P)), 1e-14)
    with pytest.raises(NotImplementedError, match="define apply"):
        rhs.Heuristic(4)(P)
    with pytest.raises(TypeError, match="cannot redefine"):
        type("Changed", (rhs.SGA,), {"apply": lambda self, p: p})


def test_time_dependence():
    G = rhs.Heuristic.from_function(lambda p, t: np.roll(p, t), 4, time_dependent=True)
    assert_relative(G.iterate(P, 3), np.roll(P, 0 + 1 + 2), 1e-15)
    assert_relative((SGA @ G)(P, t=1), SGA(np.roll(P, 1)), 1e-15)
    with pytest.raises(ValueError, match="depends on time"):
        (SGA @ G)(P)


@pytest.mark.parametrize("n", [3, 20, 100])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array, aslinearoperator])
def test_linear(n, form):
    rng = np.random.default_rng(n)
    matrix, batch = 10 ** rng.uniform(-100, 0, (n, n)), rng.dirichlet(np.ones(n), 300)
    matrix[:, 0] = 0
    matrix *= (rng.random((n, n)) < 0.05) | np.eye(n, dtype=bool)
    G, image = rhs.Linear(form(matrix)), batch @ matrix.T
    assert_relative(G(batch), image / image.sum(axis=1, keepdims=True), 1e-13)
    assert_relative(G(batch[0]), image[0] / image[0].sum(), 1e-13)
    assert_relative((G @ G).matrix() @ batch[0], matrix @ image[0], 1e-13)
    with pytest.raises(ValueError, match="0/0"):
        G(np.eye(n))


def test_bad_linear_and_composition():
    with pytest.raises(ValueError, match="square"):
        rhs.Linear(np.ones((2, 3)))
    with pytest.raises(ValueError, match="at least 0"):
        rhs.Linear(sparse.csr_array([[1, -1], [0, 1]]))
    with pytest.raises(ValueError, match="types differ"):
        SGA @ rhs.Linear(np.eye(2))


def test_one_product_of_a_numerical_differential_needs_no_jacobian():
    rng, calls = np.random.default_rng(0), []
    G = rhs.SGA(1 + rng.random(2**16), mutation=0.01, crossover=0.7)
    p, v = rng.dirichlet(np.ones(G.n)), rng.normal(size=G.n)
    own = rhs.Heuristic.from_function(lambda x: calls.append(1) or G(x), G.n)
    for vector in (v, abs(v), np.eye(1, G.n, 5)[0], 0 * v):
        calls.clear()
        expected = G.differential(p) @ vector
        np.testing.assert_allclose(
            own.differential(p) @ vector, expected, rtol=0, atol=1e-10 * abs(expected).max()
        )
        assert len(calls) < 50


def test_one_product_refuses_a_corner_that_it_does_not_cross():
    def cornered(p):
        bent = p * (1 + 50 * abs(p[0] - p[1]))[None] ** (np.arange(100) == 2)
        return bent / bent.sum()

    J = rhs.Heuristic.from_function(cornered, 100).differential(np.ones(100))
    with pytest.raises(ValueError, match="no differential"):
        J @ np.eye(100)[7]


def test_your_function_takes_half_precision_and_long_batches():
    rows = np.random.default_rng(0).dirichlet(np.ones(200), 600).astype(np.float16)
    expected = rows / rows.sum(axis=1, keepdims=True, dtype=float)
    for batched in (False, True):
        G = rhs.Heuristic.from_function(lambda p: p[..., ::-1], 200, batched)
        np.testing.assert_allclose(G(rows), expected[:, ::-1], rtol=1e-14)
        np.testing.assert_allclose(G.iterate(rows, 2), expected, rtol=1e-14)


@pytest.mark.kernel
@pytest.mark.parametrize("n", [2, 3, 4, 7, 24, 45, 300])
def test_explicit_matrices_and_mean_fitness_at_every_size(n):
    rng = np.random.default_rng(n)
    A, counts = 10 ** rng.uniform(-40, 0, (n, n)), rng.integers(1, 9, (3, 37, n))
    p = counts / counts.sum(axis=-1, keepdims=True)
    for G, image in ((rhs.Linear(A), p @ A.T), (rhs.WrightFisher(A + A.T), p * (p @ (A + A.T)))):
        expected = image / image.sum(axis=-1, keepdims=True)
        np.testing.assert_allclose(G(counts), expected, rtol=1e-13)
        np.testing.assert_allclose(G(counts[0, 0]), expected[0, 0], rtol=1e-13)
    fitness = 1e308 * rng.random(n)
    np.testing.assert_allclose(
        rhs.WrightFisher(fitness).mean_fitness(counts), p @ fitness, rtol=1e-13
    )


@every
def test_arrays_may_arrive_at_any_byte(G):
    """As they do from Dask. The sanitizers see a kernel that reads them there."""
    buffers = []
    data = pickle.dumps(G, 5, buffer_callback=buffers.append)
    shifted = [memoryview(bytearray(1) + buffer.raw())[1:] for buffer in buffers]
    assert np.array_equal(pickle.loads(data, buffers=shifted)(P), G(P))
