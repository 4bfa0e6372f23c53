"""An approximate mean wait: r draws in each generation from the flow of an infinite population."""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np
from scipy.special import betainc

from rhs_fast._util.errors import TooLargeError
from rhs_fast.populations.sets import Contains, Optimum
from rhs_fast.populations.starts import FixedStart, parse_start
from rhs_fast.populations.targets import bind
from rhs_fast.waiting.exact import building_seconds
from rhs_fast.waiting.wait import Wait

_MOST_TYPES = 1 << 20
_SETTLED = 1e-7  # relative change in a generation, of every share
_FEWEST_STEPS = 200


def mean_field(wait: Wait, seconds: float) -> float | None:
    """On G, or else on a model of classes. None where neither can be had in that time."""
    with suppress(ValueError, TooLargeError):
        if _steps(wait, seconds) >= _FEWEST_STEPS:
            return _along_flow(wait, _steps(wait, seconds))
        if (model := wait.on_classes(approximate=True)) is not None:
            return _along_flow(model, _steps(model, seconds))
    return None


def _steps(wait: Wait, seconds: float) -> int:
    G = wait.G
    if G.n > _MOST_TYPES or G.time_dependent or G.rhs_types.members_per_type > 1:
        return 0
    if (G.rhs_calls_user_code and G.n > 4096) or building_seconds(wait) > seconds:
        return 0
    step = 1e-9 * (G.n**2 if G.rhs_step is None else G.rhs_step.cost)
    return int(seconds / (step + 5e-5 + 2e-8 * G.n))


def _along_flow(wait: Wait, steps: int) -> float | None:
    """The sum of the survival function. Once the flow has settled, its tail is geometric."""
    G, r, rule = wait.G, wait.r, wait.algorithm.replacement
    tree = bind(wait.target, G, r).tree
    if not steps or not isinstance(tree, Optimum | Contains):
        return None
    needed = tree.needed(r) if isinstance(tree, Contains) else 1
    draws = rule.rhs_offspring(r)
    if needed > 1 and draws != r:
        return None
    inside = np.zeros(G.n, bool)
    inside[tree.elements if isinstance(tree, Contains) else G.optima] = True

    def chances(p: np.ndarray, size: int) -> tuple[float, float]:
        a, b, yes, no = needed, size + 1 - needed, p[inside].sum(), p[~inside].sum()
        return float(betainc(a, b, min(yes, 1))), float(betainc(b, a, min(no, 1)))

    def missing(p: np.ndarray) -> np.ndarray:
        """The law of a draw, given that the target is missed."""
        return p if needed > 1 else np.where(inside, 0, p) / p[~inside].sum()

    start = parse_start(wait.start, G, r)
    p = start.counts() / r if isinstance(start, FixedStart) else start.law()
    mean, survival = 0.0, 1.0 if isinstance(start, FixedStart) else chances(p, r)[1]
    for _ in range(steps):
        if not survival or survival < 1e-12 * mean:
            return mean
        p = missing(p)
        offspring = G.rhs_evaluate(p)
        hit, miss = chances(offspring, draws)
        mean, survival = mean + survival, survival * miss
        if not miss:
            return mean
        following = rule.rhs_limit(G, r * p, draws * missing(offspring), r) / r
        if (np.abs(following - p) <= _SETTLED * p + 1e-300).all():
            return mean + survival / hit if hit and survival / hit < math.inf else None
        p = following
    return None
