"""`waiting_time`: the best method that is sound for the question, and fits in the effort."""

from __future__ import annotations

import math
from concurrent.futures import Executor
from typing import Any, Literal

import numpy as np

from rhs_fast._util.checks import flag, number
from rhs_fast._util.errors import ConvergenceError, TooLargeError
from rhs_fast._util.progress import Progress
from rhs_fast._util.streams import as_generator
from rhs_fast._util.types import Seed
from rhs_fast.algorithms.algorithm import Algorithm
from rhs_fast.chains.chain import Chain
from rhs_fast.chains.time.hitting import HittingTime
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.populations.sets import SetLike
from rhs_fast.waiting import exact, splitting
from rhs_fast.waiting.mean_field import mean_field
from rhs_fast.waiting.result import Simulation, WaitingTime
from rhs_fast.waiting.runs import PlainRuns, Runner, plain_runs
from rhs_fast.waiting.sample import CensoredSample
from rhs_fast.waiting.splitting.problem import pose
from rhs_fast.waiting.wait import Resources, Wait, cheapest

_METHODS = ("auto", "chain", "simulation", "splitting")
_SPLITTING, _MEAN_FIELD, _PROBE = 0.65, 0.05, 0.05  # shares of the effort
_MOST_SPLIT = 1e7  # generations at the default effort: the top of the calibrated range
_PRECISE = 1.1  # the ratio of an interval's ends, under which splitting would add nothing


def waiting_time(
    G: Heuristic | Algorithm,
    r: int,
    target: SetLike = "optimum",
    *,
    start: Any = "random",
    effort: float = 20,
    method: Literal["auto", "chain", "simulation", "splitting"] = "auto",
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> WaitingTime:
    """How many generations it takes to reach a target, for any search of any size.

    The answer is exact where the chain is cheap, if need be on an exact quotient. Otherwise it is
    an estimate from plain runs or, for a long wait on few types, from splitting. At the least it is
    a lower bound. The result says which.

    Parameters
    ----------
    G : Heuristic or Algorithm
        The search.
    r : int
        The population size.
    target : set of populations, optional
        "optimum", a set such as `contains("11")` or `reaches(90)`, or a function of counts.
    start : array_like, dict, int or str, optional
        Counts, proportions, `{element: count}`, an element, `drawn_from(p)` or "random".
    effort : float, optional
        Roughly the most seconds to spend on one core. A fixed rule turns it into work, so the
        result does not depend on the machine's speed.
    method : {"auto", "chain", "simulation", "splitting"}, optional
        "chain" is solved whatever the effort. Where "splitting" declines, plain runs answer.
    rng : int or numpy.random.Generator, optional
        One seed gives one result, whatever the workers or executor.
    workers : int, optional
        Threads; by default, the available cores.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Its workers share the work.
    progress : bool, optional
        Whether to show a bar. By default, for long work on a terminal or in Jupyter.

    Returns
    -------
    WaitingTime
        The mean and quantiles with their intervals, where runs get stuck, and when to restart.

    Raises
    ------
    ValueError
        If an argument is invalid, or `method="chain"` is asked of a search that has no chain.
    TooLargeError, ConvergenceError
        If `method="chain"` cannot be solved.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G = rhs.SGA(rhs.onemax(50), mutation=0.01, crossover=0.7, selection=rhs.Tournament(3))
    >>> wait = rhs.waiting_time(G, 50, effort=0.5, rng=0)
    >>> wait.kind, wait.method, 20 < wait.median < 40
    ('estimate', 'simulation', True)
    """
    wait = Wait.checked(G, r, target, start)
    effort, resources = checked_effort(effort), Resources.checked(workers, executor)
    if not isinstance(method, str) or method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
    progress = None if progress is None else flag(progress, "progress")
    seeds = as_generator(rng).integers(2**63, size=2).tolist()
    small = wait.on_classes() or wait
    simulation = Simulation((wait, small), effort / 20, seeds[0], workers)
    if method == "chain":
        chain = Chain(small.algorithm, r, progress=progress, **resources._asdict())
        time: HittingTime | str = chain.hitting_time(small.target, small.start)
    elif method == "auto":
        time = exact.exact_time(small, exact.SHARE * effort, resources, progress)
    else:
        time = ""
    if isinstance(time, HittingTime):
        return WaitingTime("chain", time.mean, (time.mean,) * 2, small, simulation, time)
    notes = [f"No exact chain: {time}."] * bool(time)
    return _sampled(simulation, effort, method, seeds[1], resources, progress, notes)


def checked_effort(effort: Any) -> float:
    """The argument `effort=`."""
    if (seconds := number(effort, "effort", 0, 1e9)) == 0:
        raise ValueError("effort must be more than 0 seconds")
    return seconds


def _sampled(
    simulation: Simulation,
    effort: float,
    method: str,
    seed: int,
    resources: Resources,
    progress: bool | None,
    notes: list[str],
) -> WaitingTime:
    """Plain runs, and splitting if they leave the mean in doubt."""
    rng, small, wait = np.random.default_rng(seed), simulation.waits[-1], cheapest(simulation.waits)
    obstacle = "" if method == "simulation" else _obstacle(small)
    may_split = obstacle is None
    seconds = effort * (0.05 if method == "splitting" else 0.3) if may_split else 0.95 * effort
    try:
        if wait is None:
            raise TooLargeError("not even one run fits in memory")
        with Progress(progress, "waiting time", seconds) as bar:
            runner = Runner(wait, rng, resources, bar.advance)
            runs = plain_runs(runner, seconds)
            bar.advance(seconds)
    except TooLargeError as error:
        wait, runs = small, PlainRuns(CensoredSample.empty())
        notes.append(f"No runs: {error}.")
    sample = runs.sample
    least = sample.least_mean()
    mean, interval = sample.mean() if sample.is_complete else (least, (least, math.inf))
    is_fair = sample.is_complete
    if may_split and is_fair and _has_hidden_well(small, sample, _PROBE * effort, rng, resources):
        is_fair, mean, interval = False, least, (least, math.inf)
        notes.append("All the runs hit, but some populations take far longer than any of them.")
    if may_split and (method == "splitting" or interval[1] > _PRECISE * interval[0]):
        work = _SPLITTING * effort / splitting.generation_cost(small.algorithm, small.r)
        try:
            found = splitting.estimate(
                small.algorithm, small.r, small.target, small.start,
                work=max(min(work, _MOST_SPLIT * max(effort / 20, 1)), 1),
                rng=rng, progress=progress, **resources._asdict(),
            )  # fmt: skip
            if found.interval[1] < 0.8 * least:
                raise ConvergenceError("its estimate is below what the runs show")
            low, high = found.interval
            # Runs miss rare long waits, so an estimate above theirs counts however wide it is.
            is_better = low > interval[1] or high * interval[0] < low * interval[1]
            if method == "splitting" or not is_fair or is_better:
                return WaitingTime(
                    "splitting", found.mean, found.interval, small, simulation, runs, tuple(notes)
                )
        except ConvergenceError as error:
            obstacle = str(error)
    approximation = None
    if obstacle and (method == "splitting" or not is_fair):
        notes.append(f"No splitting: {obstacle}.")
    if not is_fair:
        approximation = mean_field(small, _MEAN_FIELD * effort)
        if approximation is not None and approximation < least:
            approximation = None
            notes.append("The infinite population is no guide here: it predicts a shorter wait.")
    return WaitingTime(
        "simulation", mean, interval, wait, simulation, runs, tuple(notes), approximation
    )


def _obstacle(wait: Wait) -> str | None:
    """Why splitting does not take the wait, or None."""
    try:
        return splitting.in_scope(wait.algorithm, wait.r, wait.target, wait.start)
    except (ValueError, TooLargeError) as error:  # the arguments are valid, so G has no table
        return str(error)


def _has_hidden_well(
    wait: Wait,
    sample: CensoredSample,
    seconds: float,
    rng: np.random.Generator,
    resources: Resources,
) -> bool:
    """Whether a run from a uniform or balanced population lasts long enough to matter.

    A run that is rarer than one in the sample, and shorter than the horizon here, adds little.
    """
    wells = pose(wait.algorithm, wait.r, wait.target, wait.start).wells
    runner = Runner(wait, rng, resources)
    longest = sample.deepest.times.max()
    affordable = runner.prices.generations(seconds / len(wells))
    horizon = max(min(0.05 * sample.deepest.times.sum(), affordable), 4 * longest, 100)
    times, _ = runner.run(list(wells), int(horizon))
    return bool(np.isinf(times).any())
