"""Auditing a step against an algorithm's own runs, where no formula gives the law of a generation.

From one population, each of step's generations is paired with one of the algorithm's. If the two
have one law, the difference d of any statistic is symmetric about 0. Given their sizes, the
differences then have independent fair signs, so that Hoeffding's inequality gives

    P(|Σ d| ≥ s) ≤ 2 exp(-s² / (2 Σ d²)).

That holds for any number of generations, however rare the trait and however the members of one
generation depend on each other. Bonferroni's inequality joins the traits and the populations.
"""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np

from rhs_fast._util.checks import frozen
from rhs_fast._util.progress import Progress
from rhs_fast._util.text import count_text
from rhs_fast._util.types import Floats
from rhs_fast._util.verdict import Verdict
from rhs_fast.analysis.audit.findings import Finding
from rhs_fast.analysis.audit.generations import Sampler
from rhs_fast.analysis.audit.offspring import Rule

_BLOCK = 5  # generations that give one sample variance
_LEAST_CALLS, _MOST_CALLS, _CHILDREN = 1_000, 20_000, 20_000
#: The bound is at least 2 exp(-pairs / 2), so with fewer generations the spread could hardly fail.
FEWEST_CALLS = 200


class Comparison(NamedTuple):
    """The two verdicts, and what they rest on."""

    mean: Verdict
    spread: Verdict
    findings: tuple[Finding, ...]


def default_calls(offspring: int) -> int:
    """Generations at each population: enough for 20,000 offspring, within limits."""
    return min(max(math.ceil(_CHILDREN / offspring), _LEAST_CALLS), _MOST_CALLS)


def log_p_of_differences(d: Floats) -> Floats:
    """For each column, the logarithm of the bound."""
    squares = (d * d).sum(axis=0)
    return math.log(2) - d.sum(axis=0) ** 2 / (2 * np.where(squares > 0, squares, 1))


def _variances(counts: Floats) -> Floats:
    blocks = len(counts) // _BLOCK
    return counts[: blocks * _BLOCK].reshape(blocks, _BLOCK, -1).var(axis=1, ddof=1)


def compare(
    step: Rule,
    samplers: list[Sampler],
    calls: int,
    alpha: float,
    rng: np.random.Generator,
    progress: bool | None,
) -> Comparison:
    """Breed both ways from each population, and judge the means and the variances."""
    wrong: list[tuple[Finding, Sampler]] = []
    uneven: list[tuple[Finding, Sampler]] = []
    with Progress(progress, "audit", calls * len(samplers)) as bar:
        for sampler in samplers:
            ours = sampler.by_algorithm(calls, rng)
            theirs = sampler.by_step(step, calls, rng, bar)
            level, size = alpha / len(samplers), sampler.size
            wrong += _findings("mean", sampler, theirs / size, ours / size, level, alpha)
            uneven += _findings(
                "spread", sampler, _variances(theirs), _variances(ours), level, alpha
            )
    wrong.sort(key=lambda pair: pair[0].p_value)
    uneven.sort(key=lambda pair: pair[0].p_value)
    total = count_text(calls * len(samplers))
    mean = Verdict(True, False, f"no difference from the algorithm in {total} generations")
    spread = Verdict(True, False, "generations vary as the algorithm's do")
    if wrong:
        mean = _failed_mean(wrong, any(sampler.is_uniform for sampler in samplers))
    if uneven:
        advice = (
            "The means differ too, which can explain that"
            if wrong
            else (
                "Members depend on each other in another way: check whether both children of a "
                "mating are kept, and whether parents are drawn independently"
            )
        )
        spread = Verdict(False, False, f"{uneven[0][0]}. {advice}", uneven[0][0])
    return Comparison(mean, spread, tuple(finding for finding, _ in wrong + uneven))


def _findings(
    kind: Literal["mean", "spread"],
    sampler: Sampler,
    theirs: Floats,
    ours: Floats,
    level: float,
    alpha: float,
) -> list[tuple[Finding, Sampler]]:
    """Each family's clearest difference, where there is one. Families share `level` equally."""
    log_p, families = log_p_of_differences(theirs - ours), np.array(sampler.families)
    found = []
    for family in (names := dict.fromkeys(sampler.families)):
        traits = np.flatnonzero(families == family)
        j = traits[log_p[traits].argmin()]
        p = math.exp(log_p[j]) * len(traits) * len(names) * alpha / level
        if p < alpha:
            values = float(theirs[:, j].mean()), float(ours[:, j].mean()), p
            where = frozen(sampler.parents.copy()), sampler.words
            finding = Finding(kind, *where, family, sampler.names[j], *values, "the algorithm")
            found.append((finding, sampler))
    return found


def _failed_mean(wrong: list[tuple[Finding, Sampler]], tried_uniform: bool) -> Verdict:
    """The finding that points most plainly at one operator."""
    uniform = [finding for finding, sampler in wrong if sampler.is_uniform]
    alleles = [finding for finding, _ in wrong if finding.family == "locus"]
    if uniform:
        advice = (
            "Selection and crossover do nothing to copies of one type: check mutation, and "
            "which members survive"
        )
    elif not tried_uniform:
        advice = "Without a trial on copies of one type, the fault could lie in any operator"
    elif alleles or "locus" not in wrong[0][1].families:
        advice = "Copies of one type showed nothing: check selection first, then survival"
    else:
        advice = (
            "Copies of one type and each allele's share showed nothing: check crossover first, "
            "then survival and the rate of mutation"
        )
    witness = (uniform or alleles or [wrong[0][0]])[0]
    return Verdict(False, False, f"{witness}. {advice}", witness)
