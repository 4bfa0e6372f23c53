"""A study as plain data: what --json prints, and what the text is written from."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from rhs_fast._util.checks import count_text
from rhs_fast._util.errors import ConvergenceError, TooLargeError
from rhs_fast.report.study import Leaders, Study, leaders

Data = dict[str, Any]

LARGEST_STEPPED = 3000  # states; beyond this, the law of the wait costs far more than its mean
_MOST_OPTIMA = 3


def summarise(study: Study, name: str) -> Data:
    """Every answer, as numbers, text, lists and None."""
    model = study.model
    return {
        "landscape": _landscape(study, name),
        "settings": {
            **{key: repr(getattr(study.G, key)) for key in ("selection", "mutation", "crossover")},
            "population": study.r,
            "generations": study.generations,
            "replicates": study.replicates,
            "seed": study.seed,
        },
        "model": None
        if model is None
        else {
            "types": model.n,
            "by": None if model is study.G else study.run.partition.by,  # type: ignore[union-attr]
            "approximate": model.approximate,
        },
        "course": _course(study),
        "simulated": _simulated(study),
        "exact": _exact(study),
        "stable_points": _stable(study),
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _shares(top: Leaders) -> list[Data]:
    return [{"genotype": text, "share": share} for text, share in top]


def _landscape(study: Study, name: str) -> Data:
    landscape, optima = study.landscape, None
    if study.best is not None:
        with suppress(TooLargeError):
            optima = landscape.optima
    return {
        "name": name,
        "loci": landscape.length,
        "genotypes": count_text(landscape.n),
        "best_fitness": study.best,
        "optima": None if optima is None else len(optima),
        "best": [] if optima is None else [landscape.genotype(i) for i in optima[:_MOST_OPTIMA]],
    }


def _course(study: Study) -> list[Data]:
    flow, means = study.flow, np.asarray(study.run.mean_fitness)
    return [
        {
            "generation": t,
            "expected_mean_fitness": None if flow is None else float(flow.mean_fitness[t]),
            "expected_commonest": None if flow is None else _shares(flow.leaders[i]),
            "simulated_mean_fitness": float(means[:, t].mean()),
            "simulated_range": [float(means[:, t].min()), float(means[:, t].max())],
        }
        for i, t in enumerate(study.checkpoints)
    ]


def _simulated(study: Study) -> Data:
    times, top = study.found_at, study.final_leaders
    return {
        "best_fitness": float(np.max(np.asarray(study.run.best_fitness))),
        "final_commonest": None if top is None else _shares(top),
        "found_at": None if times is None else [None if np.isnan(t) else int(t) for t in times],
    }


def _exact(study: Study) -> Data:
    waiting = study.waiting
    data: Data = {"states": waiting.states, "solved": waiting.time is not None}
    if (time := waiting.time) is None:
        return {**data, "why_not": waiting.why_not}
    small = time.lattice.size <= LARGEST_STEPPED
    given = time.conditional if time.probability else time
    return {
        **data,
        "sure": math.isfinite(time.log_mean) or time.mean == 0,
        "probability": time.probability,
        "within_generations": time.cdf(study.generations) if small else None,
        "mean": _finite(time.mean),
        "mean_if_found": _finite(given.mean),
        "log10_mean_if_found": _finite(given.log_mean / math.log(10)),
    }


def _stable(study: Study) -> Data:
    found, G = study.stable, study.model
    if isinstance(found, str) or G is None:
        return {"points": [], "complete": False, "why_not": found}
    points = []
    for point in found:
        modulus = None
        with suppress(ConvergenceError, ValueError):
            modulus = float(point._moduli().max())  # the other eigenvalues cost far more
        points.append(
            {
                "mean_fitness": float(point.mean_fitness),
                "commonest": _shares(leaders(G, point.point)),
                "largest_eigenvalue_modulus": modulus,
            }
        )
    return {"points": points, "complete": found.complete}
