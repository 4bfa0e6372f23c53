"""A study's waiting time as plain data."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np

from rhs_fast._util.errors import ConvergenceError, TooLargeError
from rhs_fast.populations.lattice import Lattice
from rhs_fast.report.deadline import within
from rhs_fast.report.study import Study
from rhs_fast.waiting.result import WaitingTime

_LEVELS = np.array([0.1, 0.5, 0.9, 0.99])
_LAW_SHARE = 0.2  # of the patience: a chain's law can cost far more than its mean
_LARGEST_STEPPED = 3000  # states
_FIELDS = "kind method mean interval unseen mean_field quotient runs horizon evaluations notes"
_NO_WAIT: dict[str, Any] = {
    **dict.fromkeys(["mean", "median", "unseen", "runs", "unfinished", "stuck_at"], 0),
    **dict.fromkeys(["interval", "median_interval"], (0, 0)),
    **dict.fromkeys(["stuck", "law", "notes"], ()),
    "kind": "exact",
    "ends_at_once": True,
    "restart": None,
}


def summarise_wait(study: Study) -> dict[str, Any]:
    """The mean, points of the law, where the runs are stuck, and the best restart."""
    question = {"target": study.awaited, "target_is_best_reached": study.problem.level is None}
    if (wait := study.wait) is None:
        return dict.fromkeys(_FIELDS.split()) | _NO_WAIT | question
    data = {name: getattr(wait, name) for name in _FIELDS.split()} | question
    data |= {
        "ends_at_once": ends_at_once(wait),
        "unfinished": wait.unfinished,
        "stuck_at": wait.stuck_at,
    }
    data |= {"stuck": list(map(asdict, wait.stuck))}
    data |= {"median": None, "median_interval": None, "law": None, "restart": None}
    if data["ends_at_once"]:  # the law might cost far more than the mean did
        return data | {"median": 0, "median_interval": (0, 0), "law": ()}

    def add_the_law() -> None:
        data.update(law=_law(wait), median=wait.median, median_interval=wait.quantile_interval(0.5))
        data.update(restart=asdict(wait.restart))

    within(study.problem.seconds_for(_LAW_SHARE), add_the_law)
    return data


def ends_at_once(wait: WaitingTime) -> bool:
    """Whether the mean alone shows that 99% of the starts hit, and that no restart saves 1%."""
    return (
        wait.kind == "exact"
        and wait.mean < 0.01
        and wait.evaluations < 1.01 * wait.evaluations_at(0)
    )


def _law(wait: WaitingTime) -> list[dict[str, Any]]:
    """The share of runs that have hit, at the quantiles of those that do, and at the horizon."""
    time = wait.hitting_time
    ends = [wait.horizon] if wait.runs else []
    share = wait.cdf(wait.horizon) if wait.runs else 0.0 if time is None else time.probability
    times = np.append(wait.quantile(_LEVELS * share) if share > 0 else [], ends)
    times = np.unique(times[np.isfinite(times)])
    columns = times, wait.cdf(times), *wait.cdf_interval(times), wait.evaluations_at(times)
    return [
        {"generation": t, "share": p, "interval": (low, high), "evaluations": evaluations}
        for t, p, low, high, evaluations in zip(*columns, strict=True)
        if not math.isnan(p)
    ]


def summarise_chain(study: Study) -> dict[str, Any]:
    """The exact chain's size, and its answer or the reason that there is none."""
    if (wait := study.wait) is None:
        states = Lattice(study.problem.G.n, study.r).size_text
        return {"states": states, "solved": False, "why_not": "but every genotype is optimal"}
    time = wait.hitting_time
    data = {"states": wait.states, "solved": time is not None}
    if time is None:
        return data | _why_no_chain(study, wait)
    share = None
    if time.lattice.size <= _LARGEST_STEPPED:
        with suppress(ConvergenceError, TooLargeError):
            share = time.cdf(study.generations)
    given = time.conditional if time.log_probability > -math.inf else time
    return {
        **data,
        "sure": math.isfinite(time.log_mean) or time.mean == 0,
        "probability": time.probability,
        "log10_probability": time.log_probability / math.log(10),
        "within_generations": share,
        "mean": time.mean,
        "mean_if_found": given.mean,
        "log10_mean_if_found": given.log_mean / math.log(10),
    }


def _why_no_chain(study: Study, wait: WaitingTime) -> dict[str, str]:
    if wait.chain_effort == math.inf:
        return {"why_not": "which is out of reach"}
    if wait.chain_effort <= study.effort:
        return {"why_not": f"and was not solved. {wait.notes[0]}", "failure": wait.notes[0]}
    option = study.option_for(wait.chain_effort)
    return {"why_not": f"which would take longer (give {option})", "solved_with": option}
