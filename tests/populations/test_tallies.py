"""Counts of members, against `collections.Counter`."""

from collections import Counter

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.populations.tallies import by_text, distinct_rows, tally_rows


def test_rows_are_counted_without_the_absent():
    members = np.random.default_rng(0).integers(-1, 5, (3000, 100))
    expected = [[Counter(row)[j] for j in range(5)] for row in members.tolist()]
    assert tally_rows(members, 5).tolist() == expected


@pytest.mark.parametrize("words", [1, 3])
def test_the_commonest_row_comes_first_and_ties_keep_their_order(words):
    rows = np.random.default_rng(0).integers(4, size=(60, words)).astype(np.uint64) << 62
    firsts, copies = distinct_rows(rows)
    listed = list(map(tuple, rows.tolist()))
    expected = [(listed.index(row), count) for row, count in Counter(listed).most_common()]
    assert list(zip(firsts.tolist(), copies.tolist(), strict=True)) == expected


@pytest.mark.parametrize("second", ["xyz", "a𝔟c", "a\0c", ["Ala", "Gly", "Ser"]])
def test_texts_are_the_genotypes(second):
    space = rhs.Landscape(range(6), (2, 3), alphabets=["01", second])
    batches = map(space.digits, ([0, 1], [2, 3, 4, 5]))
    assert by_text(space, batches, [*range(6)]) == {space.genotype(i): i for i in range(6)}
