"""Arrays that do not start on a multiple of 8 bytes: the user's own, and those Dask delivers."""

import pickle
from concurrent.futures import Future
from types import MappingProxyType

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast._util.executors import Dispatcher

cloudpickle = pytest.importorskip("cloudpickle")


def arrays_in(value):
    """Every contiguous array that pickling it would reach."""
    buffers = []
    pickle.dumps(value, 5, buffer_callback=buffers.append)
    return [buffer.raw().obj for buffer in buffers]


def off_by_a_byte(data):
    return memoryview(bytearray(1) + bytes(data))[1:]


def misaligned(values):
    array = np.asarray(values)
    shifted = np.frombuffer(off_by_a_byte(array.data), array.dtype).reshape(array.shape)
    assert not shifted.flags.aligned
    return shifted


def delivered(value, dumps=pickle.dumps):
    buffers = []
    message = dumps(value, 5, buffer_callback=buffers.append)
    return pickle.loads(message, buffers=[off_by_a_byte(buffer.raw()) for buffer in buffers])


class Courier:
    """An executor that delivers arrays as Dask does at its worst."""

    def submit(self, *task):
        function, *arguments = delivered(task, cloudpickle.dumps)
        assert function.__module__ == Dispatcher.__module__, "a task went by another way"
        future = Future()
        future.set_result(delivered(function(*arguments)))
        return future


def are_aligned(*values):
    assert arrays_in(values)
    return all(np.asarray(array).flags.aligned for array in arrays_in(values))


G = rhs.SGA([1, 2, 2, 3], mutation=rhs.LocusMutation([[[0.9, 0.1], [0.2, 0.8]]] * 2), crossover=0.5)


def test_a_task_arrives_aligned():
    assert not are_aligned(delivered(G))
    assert all(Dispatcher(Courier(), [G]).map(are_aligned, [(0, np.ones(3))], (np.ones(2),)))


def test_a_task_may_hold_what_only_cloudpickle_sends():
    dispatcher = Dispatcher(Courier(), [(G, np, MappingProxyType({1: 2}))])
    assert all(dispatcher.map(lambda held: are_aligned(held[0]), [(0,)]))


@pytest.mark.parametrize("method", ["counts", "strings"])
def test_runs_reach_an_executor_aligned(method):
    options = {"replicates": 3, "by": [0, 1, 1, 0], "method": method, "rng": 0}
    there, here = (rhs.simulate(G, growing, 9, executor=e, **options) for e in (Courier(), None))
    np.testing.assert_array_equal(there.counts, here.counts)
    np.testing.assert_array_equal(there.deviation, here.deviation)


def growing(t):
    return 5 + t


def test_products_reach_an_executor_aligned():
    Q, v = rhs.Chain(G, 5).matrix(), np.linspace(0, 1, 56)
    operator = rhs.Chain(G, 5, executor=Courier()).operator()
    np.testing.assert_allclose([operator @ v, v @ operator], [Q @ v, v @ Q])


P, COUNTS, LATTICE = [0.5, 0.25, 0.25, 0], [[2, 1, 1, 0], [0, 0, 1, 3]], rhs.Lattice(4, 4)


@pytest.mark.parametrize(
    "call",
    [
        lambda as_array: rhs.sample(as_array(P), 9, rng=0),
        lambda as_array: LATTICE.rank(as_array(COUNTS)),
        lambda as_array: LATTICE.unrank(as_array([3, 17])),
        lambda as_array: LATTICE.nearest(as_array(P)),
        lambda as_array: rhs.transition_probability(G, as_array(P), as_array(COUNTS), 4),
        lambda as_array: rhs.discrepancy(as_array(COUNTS), as_array(P)),
        lambda as_array: rhs.dispersion(as_array(P), 4),
        lambda as_array: rhs.normal_approximation(G, as_array(P), 4, 3).covariance,
        lambda as_array: (
            rhs.simulate(
                G, 4, 9, start=as_array(COUNTS[0]), until=rhs.contains(as_array([3]), 3), rng=0
            ).counts
        ),
    ],
)
def test_the_users_own_arrays(call):
    np.testing.assert_array_equal(call(misaligned), call(np.array))
