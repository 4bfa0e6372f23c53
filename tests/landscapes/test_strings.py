"""Indices and digits of strings too long for 64 bits."""

import numpy as np

import rhs_fast as rhs


def test_numerals_of_long_mixed_strings():
    sizes = (3, 1, 20, 2) * 101
    space = rhs.Landscape.from_function(len, len(sizes), sizes)
    digits = np.random.default_rng(0).integers(sizes, size=(3, len(sizes)))
    numerals = [0, 0, 0]
    for size, column in zip(sizes, digits.T.tolist(), strict=True):
        numerals = [size * high + low for high, low in zip(numerals, column, strict=True)]
    assert space.indices(digits).tolist() == numerals
    assert np.array_equal(space.digits(numerals), digits)
