"""The law of the population after some generations, ν Q^t, by steps or by squaring."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from rhs_fast._util.types import Floats
from rhs_fast.chains.estimate import NEGLIGIBLE, Estimate
from rhs_fast.chains.numbers import ExtendedFloat, Numbers, as_kind, zeros
from rhs_fast.chains.settings import CALL, STREAM, Cost, Settings
from rhs_fast.chains.spectral.stationary import Limit
from rhs_fast.chains.time.powers import Powers, squaring_cost
from rhs_fast.chains.transitions.base import Transitions
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.populations.lattice import Lattice

_UNDERFLOW = 1e-292  # a bound on what one step in doubles loses from an entry
_SLICE = 0.02  # seconds of steps between updates of the progress bar


class Flow:
    """One generation of a single member under a stochastic G, for which x Q is G(x) itself."""

    leak = 0.0

    def __init__(self, G: Heuristic, t: int) -> None:
        self._G, self._t, self.size = G, t, G.n
        self.product_seconds = self.wide_product_seconds = 10 * CALL + 100 * STREAM * G.n

    def left(self, x: Floats) -> Floats:
        """For doubles only. The lattice lists the types backwards."""
        return self._G._evaluate(x[::-1].copy(), self._t)[::-1]


Step = Transitions | Flow


def step_doubt(transitions: Step, wide: bool) -> float:
    """A bound on the mass that one step misplaces."""
    return (transitions.leak + (0 if wide else _UNDERFLOW)) * transitions.size


def stepping_cost(transitions: Step, steps: float, wide: bool) -> Cost:
    """Of that many products."""
    each = transitions.wide_product_seconds if wide else transitions.product_seconds
    return Cost("steps", min(steps, 1e300) * each, 64.0 * transitions.size)


def cheaper(
    transitions: Transitions, size: int, steps: float, wide: bool, tiled: float | None = None
) -> Cost:
    """Stepping or squaring, on that many of the states. `tiled` is the seconds of a compiled step.

    They round differently, so the choice is made for one core, whatever the number of workers.
    """
    settings, stepping = transitions.settings, stepping_cost(transitions, steps, wide)
    if tiled is not None:
        stepping = Cost(stepping.method, steps * tiled, stepping.bytes)
    alone = stepping.seconds if wide or tiled else steps * transitions.serial_product_seconds
    if alone < (10 if settings.method == "iterative" else 1e-3):
        return stepping
    squaring = squaring_cost(size, steps, wide, settings.workers)
    squares = squaring_cost(size, steps, wide, 1).seconds < alone and squaring.fits
    return squaring if squares else stepping


def advance(
    transitions: Transitions,
    start: Estimate,
    steps: int,
    wide: bool,
    limit: Limit,
    age: int,
) -> Estimate:
    """The law after one or more steps. The greater its `age` by then, the more may follow."""
    size, settings = transitions.size, transitions.settings
    wide = wide or steps * _UNDERFLOW * size > 1e-12 * NEGLIGIBLE
    each = None if wide else transitions.tiled_seconds(age)
    cost = cheaper(transitions, size, steps, wide, each)
    if cost.method == "squaring":
        settings.admit(cost, f"squaring a Q of {size:,} states")
        everywhere, nothing = np.ones(size, bool), zeros((size, 1), wide)
        x = Powers(transitions, everywhere, start.value, nothing, nothing).law_at(steps)
    else:
        stepper = partial(_multiply, transitions) if each is None else transitions.tiles.advance
        x = _step(stepper, as_kind(start.value, wide), steps, cost, settings, limit)
    return _with_doubt(x, ExtendedFloat.of(float(steps)) * step_doubt(transitions, wide), start)


def follow(
    steps: Iterable[tuple[Step, Lattice]],
    start: Estimate,
    lattice: Lattice,
    count: int,
    wide: bool,
    settings: Settings,
) -> tuple[Lattice, Estimate]:
    """The law after `count` steps that differ from each other, each to its own lattice."""
    x, doubt = as_kind(start.value, wide), 0.0
    with settings.bar("generations", count) as bar:
        for done, (transitions, lattice) in enumerate(steps):  # noqa: B007
            if not done:
                cost = stepping_cost(transitions, count, wide)
                settings.admit(cost, f"a distribution after {count:.3g} generations")
            x = _multiply(transitions, x, 1)
            doubt += step_doubt(transitions, wide)
            bar.advance()
    return lattice, _with_doubt(x, ExtendedFloat.of(doubt), start) if count else start


def _with_doubt(x: Numbers, doubt: ExtendedFloat, start: Estimate) -> Estimate:
    if start.doubt is not None:
        doubt += start.sum().doubt
    x = ExtendedFloat.of(x)
    return Estimate(x, doubt if (doubt * 1e16 > x).any() else None)


def _multiply(transitions: Step, x: Numbers, steps: int) -> Numbers:
    for _ in range(steps):
        x = transitions.left(x)
    return x / x.sum()


def _step(
    stepper: Callable[[Numbers, int], Numbers],
    x: Numbers,
    steps: int,
    cost: Cost,
    settings: Settings,
    limit: Limit,
) -> Numbers:
    """A long run looks out for its limit, and is refused only once that is slow to come."""
    watches = steps > 1000 and cost.seconds > 1
    patience = min(200 + int(20 / cost.seconds * steps), 20000) if watches else 0
    stride = 16 if watches else 1 + int(_SLICE / cost.seconds * steps)
    with settings.bar("generations", steps) as bar:
        for done in range(0, steps, stride):
            if done <= patience < done + stride:
                settings.admit(cost, f"a distribution after {steps:.3g} generations")
            x = stepper(x, min(stride, steps - done))
            bar.advance(stride)
            if watches and (law := limit.reached(x)) is not None:
                return law
    return x
