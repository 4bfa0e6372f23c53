"""One stratified generation is unbiased, and balancing finds the stationary law."""

import numpy as np
from scipy.stats import binom, multinomial

from rhs_fast._core.waiting.balance import Balancer
from rhs_fast._core.waiting.binned import BinnedLaws, RowIndex
from rhs_fast._core.waiting.strata import Stratifier


def table_of(counts, laws, edges):
    bins = np.arange(len(edges) - 1, dtype=np.int16).repeat(np.diff(edges))
    table = BinnedLaws(np.eye(counts.shape[1], dtype=np.uint8), np.array(edges), bins, bins)
    table.add(counts, np.zeros_like(counts), counts.sum(axis=1), laws, 1e-200)
    return table


def test_rows_keep_their_numbers_as_the_index_grows():
    index, rows = RowIndex(3), np.random.default_rng(0).integers(20, size=(6000, 3))
    numbers = np.concatenate([index.number(part) for part in np.split(rows, 12)])
    np.testing.assert_array_equal(index.rows[numbers], rows)
    assert index.size == len(np.unique(rows, axis=0))


def test_weighted_draws_follow_the_multinomial_law_into_its_tail():
    counts, weights = np.array([[0, 1, 4], [0, 0, 5]]), np.array([0.3, 0.7])
    laws = np.array([[1e-9, 0.3, 0.7 - 1e-9], [1e-10, 0.1, 0.9 - 1e-10]])
    stratifier = Stratifier(table_of(counts, laws, [0, 1, 2, 3, 4, 6]), 1, 0)
    offspring, _, shares, _ = stratifier.draw(
        np.arange(2), weights, np.array([0, 2]), 4e5, 1e-60, 1e9
    )
    for outcome in [0, 0, 5], [0, 5, 0], [0, 4, 1], [1, 2, 2], [3, 1, 1], [4, 0, 1]:
        expected = weights @ multinomial.pmf(outcome, 5, laws)
        assert abs(shares[(offspring == outcome).all(axis=1)].sum() / expected - 1) < 0.1


def test_balancing_single_counts_gives_the_stationary_law():
    ones = np.arange(5)
    chance = np.array([1e-8, 0.2, 0.5, 0.7, 0.9])
    table = table_of(
        np.column_stack([ones, 4 - ones]), np.column_stack([chance, 1 - chance]), range(6)
    )
    balancer = Balancer(table, np.ones(5), ones == 4, 1e-99)
    for _ in range(40):
        log_odds = balancer.sweep()
    law = balancer.factor
    np.testing.assert_allclose(law @ binom.pmf(ones, 4, chance[:, None]), law, rtol=1e-10)
    np.testing.assert_allclose(log_odds, np.log(law[:4].sum() / law[4]), rtol=1e-10)
