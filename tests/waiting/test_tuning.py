"""`tune` beside exact chains, and its map."""

import json
import math
import pickle

import numpy as np
import pytest

import rhs_fast as rhs
from rhs_fast.waiting import race

GRID = {"r": [2, 5], "rate": [0.01, 0.1, 0.5]}
QUESTION = {"target": rhs.contains(3, "all"), "start": 0}


def family(rate):
    return rhs.SGA([1, 2, 2, 5], mutation=rate, crossover=0.5)


def climber(rate, size=3):
    return rhs.SGA(rhs.onemax(30), mutation=rate, crossover=1, selection=rhs.Tournament(size))


def test_cheap_settings_are_exact():
    result = rhs.tune(family, GRID, **QUESTION)
    costs = [row.evaluations for row in result.rows]
    assert costs == sorted(costs) and len(costs) == 6 and result.tied == (result.best,)
    for row in result.rows:
        wait = rhs.waiting_time(family(row.settings["rate"]), row.settings["r"], **QUESTION)
        assert (row.kind, row.runs, row.evaluations) == ("exact", 0, wait.restart.evaluations)


def test_the_race_agrees_with_the_chains(monkeypatch):
    exact = rhs.tune(family, GRID, **QUESTION)
    costs = {str(row.settings): row.evaluations for row in exact.rows}
    monkeypatch.setattr(race, "_EXACT", 0)
    covered = []
    for seed in range(6):
        result = rhs.tune(family, GRID, **QUESTION, effort=0.2, rng=seed, workers=1)
        assert result.best == exact.best and result.rows[0].kind == "estimate"
        rows = [row for row in result.rows if row.kind == "estimate"]
        covered += [x.interval[0] <= costs[str(x.settings)] <= x.interval[1] for x in rows]
    assert np.mean(covered) >= 0.85


def test_runs_go_to_the_contenders_and_equal_settings_tie():
    grid = {"rate": [0.02, 0.02000001, 0.3], "r": [20, 1000]}
    result = rhs.tune(climber, grid, effort=0.15, rng=0)
    assert sorted(tuple(tied.values()) for tied in result.tied) == [(0.02, 20), (0.02000001, 20)]
    assert result.rows[1].runs > 3 * result.rows[2].runs
    again = rhs.tune(climber, grid, effort=0.15, rng=0, workers=1)
    assert again.to_dict() == pickle.loads(pickle.dumps(result)).to_dict()
    assert "cannot be told apart" in str(result)


def test_a_setting_that_hits_early_or_never_is_not_dropped():
    """Without mutation one member is random sampling, at 256 evaluations a hit."""

    def walker(rate):
        return rhs.SGA(rhs.needle(8, 2), mutation=[rate] * 7 + [rate / 2], crossover=0)

    found = [rhs.tune(walker, {"r": [1], "rate": [0, 0.1]}, effort=0.05, rng=s) for s in range(3)]
    assert all({"r": 1, "rate": 0} in result.tied for result in found)


def test_without_a_hit_there_is_no_best():
    result = rhs.tune(lambda: climber(0.5), {"r": [10, 10**12]}, effort=0.02, rng=0)
    assert result.best is None and result.tied == ()
    assert all(row.kind == "bound" and row.interval[1] == math.inf for row in result.rows)
    assert "more effort" in str(result) and json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"rate": [0.1]}, 'under "r"'),
        ({"r": 5, "rate": [0.1]}, r"such as \[5\]"),
        ({"r": [], "rate": [0.1]}, "no values"),
        ({"r": [5], "speed": [0.1]}, "family must take"),
        ({"r": [5, 0], "rate": [0.1]}, "with the settings {'r': 0"),
        ({"r": range(1, 10**12), "rate": [0.1]}, "over 10,000"),
    ],
)
def test_a_bad_grid_is_named(grid, message):
    with pytest.raises(ValueError, match=message):
        rhs.tune(family, grid)


def test_the_map_shows_each_cell_at_its_best():
    figure = pytest.importorskip("matplotlib.figure").Figure
    grid = {"r": [2, 5], "rate": [0.01, 0.1, 0.5], "name": ["$a", "$b$"]}
    result = rhs.tune(lambda rate, name: family(rate), grid, **QUESTION)
    ax = rhs.plot.tuning(result, "name", "r", ax=figure().subplots())
    ax.figure.draw_without_rendering()
    least = [min(x.evaluations for x in result.rows if x.settings["r"] == r) for r in (2, 5)]
    np.testing.assert_array_equal(ax.images[0].get_array(), np.transpose([least, least]))
    assert [text.get_text() for text in ax.get_xticklabels()] == grid["name"]
    assert len(ax.patches) == len(result.tied) == 2
    with pytest.raises(ValueError, match="grid's names"):
        rhs.plot.tuning(result, "speed")


def test_the_lower_limit_allows_for_random_sampling(monkeypatch):
    """On a trap nothing beats drawing strings, of which one in 256 is the optimum."""
    monkeypatch.setattr(race, "_EXACT", 0)

    def trapped():
        return rhs.SGA(rhs.trap(8), mutation=0.1, crossover=0.7, selection=rhs.Tournament(2))

    results = [rhs.tune(trapped, {"r": [4, 10]}, effort=0.05, rng=seed) for seed in range(10)]
    rows = [(row.settings["r"], row.interval[0]) for each in results for row in each.rows]
    assert sum(low > r / (1 - (255 / 256) ** r) for r, low in rows) <= 1


@pytest.mark.parametrize(
    "A",
    [
        rhs.presets.pygad(rhs.onemax(8), num_parents_mating=4, mutation_probability=0.02),
        rhs.presets.pymoo(rhs.onemax(8), mutation_prob=0.02, crossover_prob=0.1),
    ],
    ids=["pygad", "pymoo"],
)
def test_evaluations_under_a_preset_are_those_that_runs_count(A):
    run = rhs.simulate(A, 10, 10**6, until="optimum", record=None, replicates=1000, rng=1)
    counted = run.evaluations[:, -1].mean()
    wait = rhs.waiting_time(A, 10, effort=1, rng=0)
    assert wait.evaluations == pytest.approx(counted, rel=0.08) and wait.kind == "estimate"
    (row,) = rhs.tune(lambda: A, {"r": [10]}, effort=0.5, rng=0).rows
    length = 10**6 if row.length is None else row.length
    run = rhs.simulate(A, 10, length, until="optimum", record=None, replicates=1000, rng=2)
    assert row.evaluations == pytest.approx(run.evaluations.sum() / run.hit.sum(), rel=0.12)
