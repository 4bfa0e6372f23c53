"""A compiled fitness function, given as a LowLevelCallable."""

import ctypes

import numpy as np
import pytest
from scipy import LowLevelCallable

import rhs_fast as rhs


def simulate(landscape, *arguments, method="strings", **options):
    G = rhs.SGA(landscape, mutation=0.02, crossover=0.7)
    return rhs.simulate(G, *arguments, method=method, rng=1, **options)


SIGNATURE = ctypes.CFUNCTYPE(
    ctypes.c_int,
    ctypes.POINTER(ctypes.c_uint8),
    ctypes.c_ssize_t,
    ctypes.c_ssize_t,
    ctypes.POINTER(ctypes.c_double),
    ctypes.c_void_p,
)


def compiled(f, length, cardinality=2, status=1):
    """f(digits, user's number) behind a C function pointer."""

    def call(digits, rows, length, values, data):
        number = ctypes.cast(data, ctypes.POINTER(ctypes.c_double))[0]
        result = f(np.ctypeslib.as_array(digits, (rows, length)), number)
        if result is not None:
            np.ctypeslib.as_array(values, (rows,))[:] = result
        return status

    data = ctypes.cast(ctypes.pointer(ctypes.c_double(2.5)), ctypes.c_void_p)
    return rhs.Landscape.from_function(LowLevelCallable(SIGNATURE(call), data), length, cardinality)


@pytest.mark.parametrize(("length", "cardinality"), [(3, 2), (77, 2), (41, 5)])
def test_a_low_level_callable_runs_like_the_same_function_in_python(length, cardinality):
    weights = np.arange(length)
    landscape = compiled(lambda x, shift: x @ weights + shift, length, cardinality)
    plain = rhs.Landscape.from_function(lambda x: x @ weights + 2.5, length, cardinality)
    runs = [simulate(each, 600, 8, replicates=3) for each in (landscape, plain)]
    np.testing.assert_array_equal(runs[0].mean_fitness, runs[1].mean_fitness)
    if length == 3:
        np.testing.assert_array_equal(landscape.values, plain.values)


@pytest.mark.parametrize("method", ["counts", "strings"])
def test_a_low_level_callable_that_fails_raises(method):
    for f, status, message in (
        (lambda x, _: 1, 0, "returned 0"),
        (lambda x, _: None, 1, "finite"),
        (lambda x, _: -1, 1, "transform such as exp"),
    ):
        with pytest.raises(ValueError, match=message):
            simulate(compiled(f, 5, status=status), 10, 2, method=method, replicates=2)
    wrong = LowLevelCallable(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs))
    with pytest.raises(ValueError, match="signature"):
        rhs.Landscape.from_function(wrong, 5)
