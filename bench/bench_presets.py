"""Each preset beside the library that it follows, on onemax."""

from functools import partial

import numpy as np
import pytest

import rhs_fast as rhs
from reference import libraries

TITLE = "Presets"
R, GENERATIONS = 100, 20
OPTIONS = {
    "DEAP": {"cxpb": 0.5, "mutpb": 0.2, "indpb": 0.05},
    "pymoo": {"crossover": "TwoPointCrossover"},
    "PyGAD": {"num_parents_mating": 10},
}


def ones(member):
    """Quick on a list, which DEAP gives, and on an array, which the others do."""
    return sum(member) if isinstance(member, list) else np.count_nonzero(member)


def check(ours, theirs):
    """The library's last mean fitness and its evaluations are typical of our runs."""
    for mine, other in zip((ours.mean_fitness, ours.evaluations), theirs[-1, 1:], strict=True):
        assert abs(other - mine.mean()) <= 5 * mine.std()


@pytest.mark.parametrize("length", [100, 300])
@pytest.mark.parametrize("is_built_in", [True, False])
@pytest.mark.parametrize("library", OPTIONS)
def test_preset(compare, library, is_built_in, length):
    name, options = library.lower(), OPTIONS[library]
    pytest.importorskip(name)
    mine = rhs.Landscape.from_function(ones, length, vectorized=False)
    preset = getattr(rhs.presets, name)(rhs.onemax(length) if is_built_in else mine, **options)
    runs = 50 if is_built_in else 20
    ours = partial(
        rhs.simulate, preset, R, GENERATIONS, replicates=runs, record=None, rng=0, workers=1
    )
    peer = partial(getattr(libraries, name), ones, length, R, np.inf, GENERATIONS, 0, **options)
    job = f"`presets.{name}`, {'built-in fitness' if is_built_in else 'a function of one member'}"
    target = 500 if is_built_in else 5
    compare(job, f"ℓ = {length}", ours, library, peer, target, check=check, work=runs)
