"""A start's label is where its flow ends, even if a rare type decides that."""

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.analysis.dynamics.traps import trap_widths


def two_peaks(n, height, mutation):
    values = np.full(n, 0.1)
    values[[0, -1]] = 1, height
    return rhs.SGA(values, mutation=mutation, crossover=1)


def mixtures(n, shares):
    starts = np.zeros((len(shares), n))
    starts[:, 0], starts[:, -1] = 1 - shares, shares
    return starts


def assert_ends_as_iteration(G, starts, steps=3000, oracle=None):
    found = rhs.basins(G, starts)
    assert abs(found.limits - (oracle or G).iterate(starts, steps)).max() < 1e-6
    return found


def test_a_rare_fit_type_invades_from_inside_a_small_ball():
    found = assert_ends_as_iteration(
        two_peaks(64, 15, 1e-4), mixtures(64, np.linspace(0, 0.01, 101))
    )
    assert found.sizes.tolist() == [59, 42]


@pytest.mark.parametrize("n", [8, 64, 128, 1024])
@pytest.mark.parametrize("mutation", [0, 1e-40, 1e-4])
def test_rare_invaders_at_any_size(n, mutation):
    shares = np.append(0, np.geomspace(1e-30, 0.3, 160))
    found = assert_ends_as_iteration(two_peaks(n, 15, mutation), mixtures(n, shares), 400)
    assert len(found.fixed_points) == 2


def test_a_type_at_1e_minus_30_invades_a_function_of_your_own():
    """The last type declines while it is rarer than 1e-30, and spreads once it is commoner."""

    def G(p):
        return p * np.stack([np.ones(len(p)), 0.5 + 2 * p[:, 1] / (p[:, 1] + 3e-30)], axis=1)

    H = rhs.Heuristic.from_function(lambda p: G(p) / G(p).sum(axis=1, keepdims=True), 2, True)
    assert_ends_as_iteration(H, mixtures(2, np.geomspace(1.1e-40, 1e-20, 40)), 1500)


def test_a_type_that_underflows_on_the_way_still_invades():
    """Type 2 does badly while type 0 is common, and beats type 1, which slowly replaces type 0."""

    def G(p):
        grown = p * np.stack([np.full(len(p), 0.7), np.ones(len(p)), 2 * p[:, 1] ** 9], axis=1)
        return grown / grown.sum(axis=1, keepdims=True)

    starts = np.array([[1, 1e-6, 0]] * 20 + [[1, 1e-6, 1e-6]] + [[1, 1e-6, 0]] * 20)
    starts /= starts.sum(axis=1, keepdims=True)
    H = rhs.Heuristic.from_function(G, 3, True)
    assert H.iterate(starts[20], 100)[2] == 0
    found = rhs.basins(H, starts)
    assert found.limits[20] == pytest.approx(rhs.fixed_point(H, starts[20]).point)
    assert found.limits[20, 2] == pytest.approx(1 - 0.5 ** (1 / 9))


def random_ga(rng, seed):
    length = int(rng.integers(2, 7))
    selection = [rhs.Proportional(), rhs.Tournament(3), rhs.Ranking(1.8), rhs.Truncation(0.6)]
    return rhs.SGA(
        rng.lognormal(0, 1.5, 2**length),
        mutation=10 ** rng.uniform(-8, -2),
        crossover=[0.9, rhs.Uniform(1), rhs.GenePool(0.9)][seed % 3],
        selection=selection[seed % 4],
    )


@pytest.mark.parametrize("seed", range(24))
def test_labels_agree_with_iteration_from_lopsided_starts(seed):
    rng = np.random.default_rng(seed)
    G = random_ga(rng, seed)
    starts = 10 ** rng.uniform(-12, 0, (60, G.n))
    assert_ends_as_iteration(G, starts / starts.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("seed", range(24))
def test_the_corners_of_a_trap_return(seed):
    rng = np.random.default_rng(seed)
    G = random_ga(rng, seed)
    limit = rhs.fixed_point(G, rng.dirichlet(np.ones(G.n))).point
    widths = trap_widths(G, limit, np.ones(G.n, bool), 1000)
    assert (widths < limit).all()
    corners = limit + widths * rng.choice([-1, 1], (16, G.n))
    corners /= corners.sum(axis=1, keepdims=True)
    assert abs(G.iterate(corners, 2000) / limit - 1).max() < 1e-9


def test_a_trap_is_wide_where_it_is_proved_and_absent_at_a_saddle():
    G = rhs.SGA([1, 0.5, 0.5, 1.1], mutation=0.03, crossover=0.8)
    for found in rhs.fixed_points(G):
        widths = trap_widths(G, found.point, np.ones(4, bool), 1000)
        assert (widths > 1e-3 * found.point).all() if found.stable else widths is None


def test_a_small_basin_is_found_among_flows_that_cycle():
    def G(p):
        share = np.where(p[:, 1] > 0.9, 0.95, np.where(p[:, 1] < 0.5, 0.7, 0.3))
        return np.stack([1 - share, share], axis=1)

    shares = np.full(500, 0.3)
    shares[77] = 0.99
    labels = rhs.basins(rhs.Heuristic.from_function(G, 2, True), mixtures(2, shares)).labels
    assert np.flatnonzero(labels >= 0).tolist() == [77]


@pytest.mark.parametrize("scale", [-3, -15, -100])
def test_limits_that_differ_only_in_a_rare_type_have_their_own_basins(scale):
    def G(p):
        decades = np.log10(np.maximum(p[:, 1], 1e-300)) - scale
        share = 10 ** np.minimum(scale + decades / 2 + np.tanh(decades), -0.1)
        return np.stack([1 - share, share], axis=1)

    H = rhs.Heuristic.from_function(G, 2, True)
    starts = mixtures(2, 10 ** (scale + np.linspace(-2.5, 2.5, 20)))
    found = rhs.basins(H, starts)
    assert found.sizes.tolist() == [10, 10]
    np.testing.assert_allclose(found.limits, H.iterate(starts, 300), rtol=1e-6)


def test_a_recombinant_of_alleles_that_underflowed_still_invades():
    """001 replaces 011 while the left allele underflows. Then 101 beats it, though 111 does not."""
    G = rhs.SGA(
        [3, 7, 5, 4, 6, 8, 1, 2], mutation=0, crossover=rhs.GenePool(1), selection=rhs.Tournament(2)
    )
    start = np.array([1.5e-9, 0, 0, 1 - 4.4e-8, 0, 0, 0, 4.25e-8])
    assert rhs.basins(G, [start]).limits[0] == pytest.approx(np.eye(8)[0b101])
