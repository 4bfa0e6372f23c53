"""A probability distribution over the populations of one size."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.checks import as_array, flag, frozen
from rhs_fast._util.immutable import Immutable
from rhs_fast._util.types import Floats
from rhs_fast.chains.estimate import NEGLIGIBLE, Estimate
from rhs_fast.chains.numbers import ExtendedFloat, positive
from rhs_fast.chains.transitions.counts import in_chunks
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.populations.lattice import Lattice
from rhs_fast.populations.sets import PopulationSet, SetLike
from rhs_fast.populations.targets import bind

_LEAST_LOG = -4e13  # of a wide number; a smaller weight is known only to be that small


@dataclass(frozen=True)
class Report:
    """How a result was found."""

    method: str
    error: float = 0.0
    products: int = 0

    @staticmethod
    def of(*engines: Any) -> Report:
        """For the work of some solvers together."""
        iterative = any(engine.method == "iterative" for engine in engines)
        return Report(
            "iterative" if iterative else engines[0].method if engines else "elimination",
            sum(engine.error for engine in engines),
            sum(engine.products for engine in engines),
        )


class Result(Immutable):
    """What the results of a chain's questions share."""

    _report: Report

    #: Whether the heuristic only approximates the search that it stands for.
    approximate: bool

    @property
    def method(self) -> str:
        """How it was found, such as "elimination" or "iterative"."""
        return self._report.method

    @property
    def error(self) -> float:
        """An estimate of the relative error of its answers so far; 0 if only rounding is left."""
        return self._report.error

    @property
    def products(self) -> int:
        """How many products with Q the iterative method has used."""
        return self._report.products

    def _remarks(self) -> str:
        error = f", relative error about {self.error:.0e}" if self.error else ""
        return error + ", of an approximate model" * self.approximate


class Distribution(Result):
    """The probability of each population of a lattice. It can be the `start` of any chain of the
    same heuristic, even one with another r.

    Attributes:
        lattice: the populations, in the order of `probabilities`.
        generation: how many generations old it is, from which a time-dependent chain goes on.
        log_likelihood: of the weights in the `condition` that made it, else 0.
        total_log_likelihood: the sum of those over its whole history.
        decay: for a quasi-stationary distribution, the probability of leaving in one generation.
    """

    _built_by = "condition(...), or a question to a Chain"

    def __init__(
        self,
        G: Heuristic,
        lattice: Lattice,
        law: Estimate,
        report: Report,
        *,
        generation: int = 0,
        exactly: Callable[[], Estimate] | None = None,
        source: Distribution | None = None,
        log_likelihood: float = 0.0,
        decay: float | None = None,
    ) -> None:
        """If its doubt matters, `exactly` finds the law again from `source`, at greater cost."""
        self.lattice, self.generation, self.approximate = lattice, generation, G.approximate
        self.log_likelihood, self.decay = log_likelihood, decay
        earlier = 0.0 if source is None else source.total_log_likelihood
        self.total_log_likelihood: float = earlier + log_likelihood
        self._G, self._law, self._report = G, law, report
        self._exactly, self._source = (None, None) if law.doubt is None else (exactly, source)
        self._derive(lambda law: law, "this distribution", NEGLIGIBLE)

    def __repr__(self) -> str:
        mean = np.array2string(self.mean, precision=6, threshold=8, separator=", ")
        size = f"{self.lattice.size_text} populations of {self.lattice.r}"
        return f"Distribution({size}, mean={mean}{self._remarks()})"

    @cached_property
    def probabilities(self) -> Floats:
        """The probability of each state, in the lattice's order."""
        return frozen(np.minimum(self._law.value.floats(), 1))

    @cached_property
    def log_probabilities(self) -> Floats:
        """Their natural logarithms, right even where the probabilities underflow."""
        law = self._derive(lambda law: law, "the logarithm of the rarest states")
        logs = law.log()
        top = logs.argmax()
        if logs[top] > -0.5:  # near 1, the others hold its digits
            logs[top] = np.log1p(-float(law[np.arange(len(law)) != top].sum()))
        return frozen(logs)

    @cached_property
    def mean(self) -> Floats:
        """The expected population, as proportions."""
        lattice, p = self.lattice, self.probabilities
        total: Any
        if lattice.r == 1:
            return frozen(p[::-1].copy())
        if lattice.n > 8 * lattice.r:
            total = sum(np.bincount(types, p, lattice.n) for types in lattice.members().T)
        else:
            total = sum(p[rows] @ counts for rows, counts in in_chunks(lattice))
        return frozen(total / total.sum())

    def probability(self, populations: SetLike) -> float:
        """The probability of a set of populations."""
        return min(float(self.probabilities[self._mask(populations)].sum()), 1.0)

    def log_probability(self, populations: SetLike) -> float:
        """Its natural logarithm, right even where the probability underflows."""
        inside = self._mask(populations)
        return float(self._derive(lambda law: law[inside].sum(), "that probability").log())

    def condition(self, weights: ArrayLike | SetLike, *, log: bool = False) -> Distribution:
        """Bayes' rule, given the likelihood of an observation in each state.

        `weights` is an array in the lattice's order, a function from an (N, n) array of counts to
        one, or a set of populations. With `log` they are logarithms. The result's
        `log_likelihood` is that of the observation.
        """
        factors, log_scale = self._weights(weights, log)
        joint = _joint(self._law, factors)
        total = joint.sum()
        if not total.is_certain():
            joint = _joint(self._best(), factors)
            total = joint.sum()
        likelihood = total.certain("the likelihood")
        if not likelihood.mantissa:
            raise ValueError("the observation is impossible: its weight is 0 wherever the chain is")
        exactly = None if self._exactly is None else partial(_exact_posterior, self, factors)
        return Distribution(
            self._G,
            self.lattice,
            joint / total,
            self._report,
            generation=self.generation,
            exactly=exactly,
            source=self,
            log_likelihood=float(likelihood.log()) + log_scale,
        )

    def _best(self) -> Estimate:
        """The law, with as little doubt as can be had."""
        for step in self._history():
            if (exactly := step._exactly) is not None:  # unless another thread has just done it
                step._law, step._exactly, step._source = exactly(), None, None
        return self._law

    def _history(self) -> list[Distribution]:
        """Those that would have to be found again, oldest first."""
        steps: list[Distribution] = []
        step: Distribution | None = self
        while step is not None and step._exactly is not None:
            steps.append(step)
            step = step._source
        return steps[::-1]

    def __getstate__(self) -> dict[str, Any]:
        """A long history is too deep to pickle. Without it, what is in doubt raises."""
        forgotten = {"_exactly": None, "_source": None} if len(self._history()) > 40 else {}
        return {**self.__dict__, **forgotten}

    def _derive(
        self, f: Callable[[Estimate], Estimate], what: str, negligible: float = 0
    ) -> ExtendedFloat:
        answer = f(self._law)
        if answer.is_certain(negligible):
            return answer.value
        return f(self._best()).certain(what, negligible)

    def _mask(self, populations: SetLike) -> np.ndarray:
        return bind(populations, self._G, self.lattice.r, None).mask()

    def _weights(self, weights: Any, log: bool) -> tuple[Estimate, float]:
        """The weights over a common factor, and its logarithm."""
        if isinstance(weights, PopulationSet | str):
            return Estimate(ExtendedFloat.of(self._mask(weights))), 0.0
        given = weights(self.lattice.states()) if callable(weights) else weights
        values, log = as_array(given, "weights"), flag(log, "log")
        if values.shape != (self.lattice.size,) or values.dtype.kind not in "biuf":
            raise ValueError(
                f"weights must be one real number for each of the {self.lattice.size_text} states, "
                f"not {values.dtype} of shape {values.shape}"
            )
        if not (float(values.max()) < np.inf and (log or values.min() >= 0)):
            raise ValueError("weights must be finite and not negative")
        if not log:
            return Estimate(ExtendedFloat.of(values)), 0.0
        if self._law.doubt is None:
            values = np.where(positive(self._law.value), values, -np.inf)
        top = max(float(values.max()), -sys.float_info.max)
        with np.errstate(over="ignore"):
            logs = np.subtract(values, top, dtype=np.float64)
        lost = (logs < _LEAST_LOG) & (values > -np.inf)
        doubt = ExtendedFloat.exp(np.where(lost, _LEAST_LOG, -np.inf)) if lost.any() else None
        return Estimate(ExtendedFloat.exp(np.where(lost, -np.inf, logs)), doubt), top


def _joint(prior: Estimate, weights: Estimate) -> Estimate:
    joint = prior.weighted(weights.value)
    if weights.doubt is None:
        return joint
    return joint + prior * Estimate(ExtendedFloat.zeros(len(prior.value)), weights.doubt)


def _exact_posterior(prior: Distribution, weights: Estimate) -> Estimate:
    joint = _joint(prior._best(), weights)
    return joint / joint.sum()
