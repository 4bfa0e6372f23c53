"""Runs that leap over idle generations, beside exact chains."""

import numpy as np
import pytest

import rhs_fast as rhs

RULES = [rhs.Generational(), rhs.Generational(elite=1), rhs.Plus(2), rhs.Comma(6)]


@pytest.mark.parametrize("method", ["counts", "strings"])
@pytest.mark.parametrize("children", [1, 2])
@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_leaps_keep_the_law_the_records_and_the_evaluations(rule, children, method):
    G = rhs.SGA([2, 2, 1, 2], mutation=0.004, crossover=0.5, selection=rhs.Tournament(2))
    A, target, runs = rhs.Algorithm(G, rule, children=children), rhs.contains("11"), 1000
    exact = rhs.Chain(A, 4).hitting_time(target, "00")
    options = {"start": "00", "method": method, "replicates": runs, "rng": 1, "workers": 1}
    run = rhs.simulate(A, 4, 700, until=target, record=70, **options)
    p, seen = exact.cdf(run.generations), (run.counts[..., 3] > 0).mean(axis=0)
    assert (abs(seen - p) <= 4 * np.sqrt(p * (1 - p) / runs)).all()
    t = np.fmin(run.generations, run.hit_time[:, None])
    assert (run.evaluations == 4 + rule.rhs_offspring(4) * t).all()
    options["replicates"] = 20
    every, some = (rhs.simulate(A, 4, 700, record=s, **options) for s in (1, 7))
    assert (every.counts[:, ::7] == some.counts).all()
    assert (every.best_so_far[:, ::7] == some.best_so_far).all()
    held = rhs.simulate(A, 4, 700, until=rhs.contains("00", "all"), **options)
    assert (held.hit_time == 0).all()
