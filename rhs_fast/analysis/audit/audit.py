"""Does this code implement that heuristic?

A transition rule is an instance of random heuristic search with heuristic G if, from every
population p, the next generation is r independent draws from G(p) (the last condition of §3.3).
That is two claims: its mean is G(p) (Thm 2), and its spread about its mean is multinomial (Thm 1).
Each verdict divides its false-alarm rate among the populations, their families of traits, and the
traits of a family (Bonferroni's inequality).

Other replacement rules, and strings too long to count, are left to `comparison`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rhs_fast._util.checks import flag, frozen, number, whole
from rhs_fast._util.immutable import Immutable, immutable
from rhs_fast._util.memory import require_memory
from rhs_fast._util.progress import Progress
from rhs_fast._util.streams import as_generator
from rhs_fast._util.text import count_text
from rhs_fast._util.types import Floats, Ints, Seed
from rhs_fast._util.verdict import Verdict
from rhs_fast.algorithms.algorithm import Algorithm, as_algorithm, draws_independently
from rhs_fast.analysis.audit import traits
from rhs_fast.analysis.audit.comparison import FEWEST_CALLS, compare, default_calls
from rhs_fast.analysis.audit.elitism import (
    EliteRetention,
    elite_retention,
    elitism_advice,
    lone_best,
)
from rhs_fast.analysis.audit.findings import Finding, Trial, judge_spread, mean_findings
from rhs_fast.analysis.audit.generations import Sampler, samplers_of_counts, samplers_of_members
from rhs_fast.analysis.audit.offspring import Offspring, Rule, breed, check_request
from rhs_fast.analysis.audit.probes import (
    Probe,
    choose_probes,
    fitness_of,
    given_counts,
    leaving_chance,
    probe_at,
    sized_for_mutation,
    strings_of,
)
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.landscapes.partitions.partition import By
from rhs_fast.populations.lattice import Lattice
from rhs_fast.populations.types import population_size, vector_length

_MOST_COUNTED = 1 << 28  # types; beyond them, step takes members unless told otherwise


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Audit(Immutable):
    """What `audit` found. It is true if both verdicts are.

    Attributes
    ----------
    mean : Verdict
        Whether the expected next generation is G(p), or the algorithm's.
    spread : Verdict
        Whether children are independent draws from one law, be that G(p) or not. Against an
        algorithm or on members: whether generations vary as much as those of the algorithm.
    findings : tuple of Finding
        Each population's clearest differences. A false verdict's witness is one of them.
    populations : ndarray of int, shape (tried, n)
        The counts that were tried; on members, digits of shape (tried, r, length).
    generations : ndarray of int, shape (tried,)
        How many times `step` was called at each.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G = rhs.SGA([1, 2], mutation=0.1, crossover=0)
    >>> bool(rhs.audit(lambda counts, rng: rng.multinomial(50, G(counts)), G, 50, rng=0))
    True
    """

    _built_by = "audit(step, G, r)"

    mean: Verdict
    spread: Verdict
    findings: tuple[Finding, ...]
    populations: Ints
    generations: Ints

    def __bool__(self) -> bool:
        return bool(self.mean and self.spread)

    def __repr__(self) -> str:
        return (
            f"Audit of {self.generations.sum():,} generations from {len(self.populations)} "
            f"population(s)\n  mean: {self.mean}\n  spread: {self.spread}"
        )


def audit(
    step: Rule,
    G: Heuristic | Algorithm,
    r: int,
    by: By | None = None,
    rng: Seed = None,
    *,
    members: bool | None = None,
    populations: Any = None,
    generations: int | None = None,
    alpha: float = 1e-3,
    t: int | None = None,
    progress: bool | None = None,
) -> Audit:
    """Test whether `step` makes each generation as a heuristic or an algorithm does.

    Parameters
    ----------
    step : callable
        `step(counts, rng)` is given an int64 vector with the parents' count of each type, and
        returns the next generation's: as many whole numbers, which sum to r. Or see `members`.
    G : Heuristic or Algorithm
        What it claims to implement. A heuristic stands for r independent draws from G(p). Under
        another replacement rule, or on members, `step` is compared with runs of the algorithm.
    r : int
        The population size.
    by : array_like, "fitness", "unitation" or Partition, optional
        Compare only the totals of these classes. An array gives each type's label. It is only
        for independent draws on counts.
    rng : int, SeedSequence or Generator, optional
        The source of randomness. `step` is handed the generator.
    members : bool, optional
        Whether `step(members, rng)` takes an int64 array of shape (r, length), with the digits of
        a member in each row, and returns another. By default it does past 2^28 strings.
    populations : list, optional
        The populations to try, each in any form of `simulate`'s `start`, or just one; on members,
        also as `step` takes them. By default they isolate mutation, selection and crossover.
    generations : int, optional
        Calls of `step` at each population, at least 2, or 200 to compare with runs. By default, as
        many as G's effects need.
    alpha : float, default 0.001
        A bound on each verdict's chance of failing a correct `step`.
    t : int, optional
        The generation that `step` stands for. It is required if G depends on time.
    progress : bool, optional
        Whether to show a bar. By default one is shown on a terminal, for long work.

    Returns
    -------
    Audit

    Raises
    ------
    ValueError
        If `step` returns anything but one generation. Its own errors pass through.
    TooLargeError
        If one population would have over 1e12 children, or their record does not fit in memory.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G, faulty = (rhs.SGA([1, 2, 2, 3], mutation=rate, crossover=0.7) for rate in (0.05, 0.06))
    >>> result = rhs.audit(lambda counts, rng: rng.multinomial(50, faulty(counts)), G, 50, rng=0)
    >>> bool(result.mean), bool(result.spread)
    (False, True)
    """
    algorithm = as_algorithm(G)
    G = algorithm.heuristic
    r, rng = population_size(G, r), as_generator(rng)
    if not 0 < number(alpha, "alpha") < 1:
        raise ValueError(f"alpha must lie strictly between 0 and 1, not {alpha}")
    if members is None:
        members = G.landscape is not None and G.landscape.n > _MOST_COUNTED
    if flag(members, "members") or not draws_independently(algorithm):
        if by is not None or G.time_dependent:
            raise ValueError(
                "by=, and a G that depends on time, need a step on counts that draws its children "
                "independently: leave out by=, or audit a G that has the parameters of one time"
            )
        algorithm.replacement.rhs_check_size(r)
        calls = _calls(algorithm, r, generations)
        check_request(step, 1 if members else vector_length(G), r, calls)
        make = samplers_of_members if members else samplers_of_counts
        return _against_runs(
            step, make(algorithm, r, populations, calls, rng), calls, alpha, rng, progress
        )
    if G.time_dependent and t is None:
        raise ValueError("G depends on time: give t=, the generation that step stands for")
    t = None if t is None else whole(t, "t")
    generations = None if generations is None else whole(generations, "generations", 2)
    check_request(step, vector_length(G), r, generations or 1)
    require_memory(
        1000 * G.n, f"an audit over {count_text(G.n)} types", "use members=True, or shorter strings"
    )
    classes = None if by is None else _Classes.of(G, by)
    if populations is None:
        probes = choose_probes(G, r, t, rng)
    else:
        probes = _given_probes(G, r, t, populations, rng)
    if generations is not None:
        probes = [replace(probe, generations=generations) for probe in probes]
    check_request(step, G.n, r, max(probe.generations for probe in probes))
    probes, error = _runnable(step, probes, rng)
    calls_at = np.array([probe.generations for probe in probes])

    trials, impossible, retentions = [], [], []
    with Progress(progress, "audit", calls_at.sum()) as bar:
        for probe in probes:
            offspring = breed(step, probe.parents, probe.generations, rng, bar)
            retentions.append(elite_retention(G, probe, offspring))
            possible = G.rhs_support(probe.parents[None], t)[0]
            if classes is None:
                trial = _on_types(G, probe, offspring)
            else:
                trial, possible = classes.trial(G, probe, offspring), classes.pool(possible) > 0
            trials.append(trial)
            impossible += trial.impossible(possible)

    spread, uneven, overdispersion = judge_spread(trials, alpha)
    wrong = mean_findings(trials, alpha, overdispersion)
    if impossible:
        mean = Verdict(False, True, str(impossible[0]), impossible[0])
    elif wrong:
        lone = lone_best(G, r, t, retentions) if populations is None else None
        if lone is not None:
            probes.append(lone := replace(lone, generations=generations or lone.generations))
            offspring = breed(step, lone.parents, lone.generations, rng, Progress(False, "", 1))
            retentions.append(elite_retention(G, lone, offspring))
            calls_at = np.append(calls_at, lone.generations)
        mean = _failed_mean(wrong, trials, retentions, alpha)
    else:
        reason = f"no difference from G in {count_text(int(calls_at.sum()) * r)} children"
        mean = Verdict(
            True, False, reason + ("" if classes else _resolution(probes[0], overdispersion))
        )
    if error is not None:
        if mean:
            raise error
        mean = replace(mean, reason=f"{mean.reason}. On copies of one type step raised {error!r}")
    tried = np.array([probe.parents for probe in probes])
    return Audit(mean, spread, (*impossible, *wrong, *uneven), frozen(tried), frozen(calls_at))


def _calls(algorithm: Algorithm, r: int, generations: int | None) -> int:
    if generations is None:
        return default_calls(algorithm.replacement.rhs_offspring(r))
    return whole(generations, "generations, in a comparison with runs,", FEWEST_CALLS)


def _against_runs(
    step: Rule,
    samplers: list[Sampler],
    calls: int,
    alpha: float,
    rng: np.random.Generator,
    progress: bool | None,
) -> Audit:
    tried = frozen(np.array([sampler.parents for sampler in samplers]))
    found = compare(step, samplers, calls, alpha, rng, progress)
    return Audit(*found, tried, frozen(np.full(len(tried), calls)))


def _runnable(
    step: Rule, probes: list[Probe], rng: np.random.Generator
) -> tuple[list[Probe], Exception | None]:
    """The probes at which step runs at all, and its first error at the others.

    A roulette that subtracts the least fitness is 0/0 on copies of one type. The other populations
    can name that fault, which is more use than the error; if they find none, the error is raised.
    """
    runnable, errors = [], []
    for probe in probes:
        try:
            if np.count_nonzero(probe.parents) == 1:
                breed(step, probe.parents, 1, rng, Progress(False, "", 1))
            runnable.append(probe)
        except Exception as error:
            errors.append(error)
    if not any(np.count_nonzero(probe.parents) > 1 for probe in runnable) and errors:
        raise errors[0]
    return runnable, errors[0] if errors else None


def _given_probes(
    G: Heuristic, r: int, t: int | None, populations: Any, rng: np.random.Generator
) -> list[Probe]:
    probes = [probe_at(G, counts, t) for counts in given_counts(G, r, populations, rng)]
    return [sized_for_mutation(probe) if probe.parents.max() == r else probe for probe in probes]


def _namer(G: Heuristic) -> Callable[[int], str]:
    named = strings_of(G) is not None or type(G).label is not Heuristic.label
    return G.label if named else "type {}".format


def _on_types(G: Heuristic, probe: Probe, offspring: Offspring) -> Trial:
    parents, law, name = probe.parents, probe.law, _namer(G)
    space, fitness, present = strings_of(G), fitness_of(G), np.flatnonzero(parents)
    families = {}
    if space is None:
        families["novelty"] = traits.by_novelty(offspring, law, parents)
    else:
        families["distance"] = traits.by_distance(offspring, law, parents, space)
        families["locus"] = traits.by_locus(offspring, law, int(parents.argmax()), space)
        if len(present) == 2 and np.count_nonzero(np.subtract(*space.digits(present))) > 1:
            families["switches"] = traits.by_switches(offspring, law, parents, space)
    if fitness is not None:
        families["fitness"] = traits.by_value(
            offspring, law, fitness, "have a fitness of {:g} or more".format
        )
    families["type"] = traits.each_type(offspring, law, lambda i: f"are {name(i)}")
    families["rarity"] = traits.by_rarity(offspring, law)
    return Trial(parents, name, offspring, families)


@dataclass(frozen=True, eq=False)
class _Classes:
    """`by=`, as the class of each of G's types and the label of each class."""

    of_type: Ints
    labels: np.ndarray

    @staticmethod
    def of(G: Heuristic, by: By) -> _Classes:
        types = G.rhs_types
        partition = types.partition(by)
        if types.members_per_type == 1:
            return _Classes(partition.classes, partition.labels)
        # A multiset of parents belongs with those whose members have the same classes.
        multisets = Lattice(types.element_count, types.members_per_type)
        members = np.sort(partition.classes[multisets.members()])
        distinct, of_type = np.unique(members, axis=0, return_inverse=True)
        return _Classes(of_type.ravel(), partition.labels[distinct])

    def pool(self, x: np.ndarray) -> Floats:
        return np.bincount(self.of_type, x, len(self.labels)).astype(np.float64)

    def trial(self, G: Heuristic, probe: Probe, offspring: Offspring) -> Trial:
        law, order = self.pool(probe.law), np.arange(len(self.labels))
        offspring = offspring.pooled(self.of_type, len(law))
        families = {
            "type": traits.each_type(offspring, law, lambda i: f"are in class {self.labels[i]}"),
            "order": traits.by_value(
                offspring, law, order, lambda i: f"are in class {self.labels[int(i)]} or above"
            ),
            "novelty": traits.by_novelty(offspring, law, self.pool(probe.parents), "class"),
        }
        return Trial(probe.parents, _namer(G), offspring, families)


def _failed_mean(
    wrong: list[Finding], trials: list[Trial], retentions: list[EliteRetention], alpha: float
) -> Verdict:
    """The finding that points most plainly at one operator."""
    pure = [f for f in wrong if np.count_nonzero(f.population) == 1]
    alleles = [f for f in wrong if f.family == "locus"]
    if pure:
        advice = "Selection and crossover do nothing to copies of one type: check mutation"
        if trials[0].offspring.r == 1:
            advice = "Check how the one member is mutated, and whether the mutant is accepted"
    elif not any(np.count_nonzero(trial.parents) == 1 for trial in trials):
        advice = "Without a trial on copies of one type, the fault could lie in any operator"
    elif alleles:
        advice = "Mutation alone looks right and crossover moves no allele's share: check selection"
    elif "locus" in trials[0].families:
        advice = (
            "Mutation alone and each allele's share look right: check crossover, and that mates "
            "are drawn independently"
        )
    else:
        advice = "Copies of one type look right: check selection and recombination"
    candidates = pure or alleles or wrong
    plain = [f for f in candidates if f.family in ("distance", "switches", "novelty")]
    witness = (plain or candidates)[0]
    advice = elitism_advice(retentions, alpha, advice)
    return Verdict(False, False, f"{witness}. {advice}", witness)


def _resolution(probe: Probe, overdispersion: float) -> str:
    """What a pass leaves open about mutation, where that is more than a fifth of its rate."""
    chance = leaving_chance(probe)
    mutants = probe.generations * probe.parents.sum() * chance / overdispersion
    if np.count_nonzero(probe.parents) > 1 or not 0 < mutants < 1000:
        return ""
    return (
        f"; but {mutants:.3g} independent mutants were expected, too few to be sure of the "
        "mutation rate within 20%: raise the rate in both step and G, or raise generations="
    )
