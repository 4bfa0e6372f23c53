"""A study as plain data: what --json prints, and what the text is written from."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from rhs_fast._util.checks import count_text
from rhs_fast._util.errors import ConvergenceError, TooLargeError
from rhs_fast._util.types import Floats
from rhs_fast.analysis.fixed_points.point import FixedPoint
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.quotients.quotient import Quotient
from rhs_fast.report.stalls import Stall
from rhs_fast.report.study import Commonest, Study, commonest

Data = dict[str, Any]

LARGEST_STEPPED = 3000  # states; beyond this, the law of the wait costs far more than its mean
_MOST_OPTIMA = 3


def summarise(study: Study, name: str) -> Data:
    """Every answer, as numbers, text, lists and None."""
    return {
        "landscape": _landscape(study, name),
        "settings": {
            **{key: repr(getattr(study.G, key)) for key in ("selection", "mutation", "crossover")},
            "population": study.r,
            "generations": study.generations,
            "replicates": study.replicates,
            "seed": study.seed,
        },
        "model": None if isinstance(study.flow, str) else _model(study.model),
        "why_no_model": study.flow if isinstance(study.flow, str) else None,
        "course": _course(study),
        "simulated": _simulated(study),
        "exact": _exact(study),
        "stable_points": _stable(study),
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _mean(values: Floats) -> float:
    """Scaled by a power of two on the way, so that the sum cannot overflow."""
    exponent = math.frexp(abs(values).max())[1]
    scaled = np.ldexp(values, -exponent)
    return math.ldexp(np.clip(scaled.mean(), scaled.min(), scaled.max()), exponent)


def _model(G: Heuristic | None) -> Data | None:
    if G is None:
        return None
    by = G.partition.by if isinstance(G, Quotient) else None
    return {"types": G.n, "by": by, "approximate": G.approximate}


def _shares(top: Commonest) -> list[Data]:
    return [{"genotype": text, "share": share} for text, share in top]


def _landscape(study: Study, name: str) -> Data:
    landscape, source, optima = study.landscape, study.landscape.source, None
    if study.best is not None:
        with suppress(TooLargeError):
            optima = landscape.optima
    return {
        "name": name,
        "source": source and {**source._asdict(), "text": str(source)},
        "loci": landscape.length,
        "genotypes": count_text(landscape.n),
        "best_fitness": study.best,
        "optima": None if optima is None else len(optima),
        "best": [] if optima is None else [landscape.genotype(i) for i in optima[:_MOST_OPTIMA]],
    }


def _course(study: Study) -> list[Data]:
    flow = None if isinstance(study.flow, str) else study.flow
    means = np.asarray(study.run.mean_fitness)
    return [
        {
            "generation": t,
            "expected_mean_fitness": None if flow is None else float(flow.mean_fitness[t]),
            "expected_commonest": None if flow is None else _shares(flow.commonest[i]),
            "simulated_mean_fitness": _mean(means[:, t]),
            "simulated_range": [float(means[:, t].min()), float(means[:, t].max())],
        }
        for i, t in enumerate(study.checkpoints)
    ]


def _simulated(study: Study) -> Data:
    times, top = study.found_at, study.final_commonest
    return {
        "best_fitness": float(np.max(np.asarray(study.run.best_fitness))),
        "final_commonest": None if top is None else _shares(top),
        "found_at": None if times is None else [None if np.isnan(t) else int(t) for t in times],
        "stalls": [_stall(study, stall) for stall in study.stalls],
    }


def _stall(study: Study, stall: Stall) -> Data:
    run = study.run
    return {
        "runs": len(stall.runs),
        "commonest": stall.place,
        "mean_fitness": _mean(np.asarray(run.mean_fitness)[stall.runs, -1]),
        "best_fitness": float(np.asarray(run.best_fitness)[stall.runs].max()),
        "last_improved": stall.since,
        "common_in_a_stable_point": _is_common_in_a_stable_point(study, stall),
    }


def _is_common_in_a_stable_point(study: Study, stall: Stall) -> bool | None:
    """Whether a point that was found has at least half as much of this type as of any other."""
    G, partition = study.stable_model, study.run.partition
    if G is None or partition is None or isinstance(study.stable, str):
        return None
    points = [found.point for found in study.stable]
    if stall.class_index is not None:
        i = stall.class_index
        points = points if isinstance(G, Quotient) else [partition.project(p) for p in points]
    elif isinstance(G, Quotient):
        return None
    else:
        i = G.index(stall.place)
    return any(2 * p[i] >= p.max() for p in points)


def _exact(study: Study) -> Data:
    waiting = study.waiting
    data: Data = {"states": waiting.states, "solved": waiting.time is not None}
    if (time := waiting.time) is None:
        return {**data, "why_not": waiting.why_not}
    within = None
    if time.lattice.size <= LARGEST_STEPPED:
        with suppress(ConvergenceError, TooLargeError):
            within = time.cdf(study.generations)
    given = time.conditional if time.log_probability > -math.inf else time
    return {
        **data,
        "sure": math.isfinite(time.log_mean) or time.mean == 0,
        "probability": time.probability,
        "log10_probability": _finite(time.log_probability / math.log(10)),
        "within_generations": within,
        "mean": _finite(time.mean),
        "mean_if_found": _finite(given.mean),
        "log10_mean_if_found": _finite(given.log_mean / math.log(10)),
    }


def _stable(study: Study) -> Data:
    found, G = study.stable, study.stable_model
    if isinstance(found, str) or G is None:
        return {"points": [], "complete": False, "why_not": found}
    limit = study.unstable_limit
    return {
        "points": [_point(G, point) for point in found],
        "complete": found.complete,
        "model": _model(G),
        "even_within_classes": isinstance(G, Quotient) and not G.compatible,
        "unstable_limit": None if limit is None else _point(G, limit),
    }


def _point(G: Heuristic, point: FixedPoint) -> Data:
    modulus = stable = None
    with suppress(ConvergenceError, TooLargeError, ValueError):
        stable = point.stable
        modulus = point.spectral_radius
    fitness = np.asarray(G.fitness)  # whose mean can round up to inf at the top of the range
    return {
        "mean_fitness": float(np.clip(point.mean_fitness, fitness.min(), fitness.max())),
        "commonest": _shares(commonest(G, point.point)),
        "stable": stable,
        "largest_eigenvalue_modulus": modulus,
    }
