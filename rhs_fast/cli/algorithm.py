"""The algorithm that a command's options describe."""

from __future__ import annotations

import argparse
import inspect
import math
from collections.abc import Mapping
from typing import Any

import rhs_fast as rhs
from rhs_fast.cli import forms

POPULATION = 100
MUTATIONS_PER_CHILD = 0.06  # the default, which is the paper's: 0.001 on 60 bits
PRESETS = ("deap", "pymoo", "pygad")

_OPTIONS = (
    "mutation",
    "crossover",
    "selection",
    "replacement",
    "children",
    "mutate",
    "survival",
    "distinct",
    "strategy",
)
_FORMS = {
    "mutation": forms.MUTATIONS,
    "crossover": forms.CROSSOVERS,
    "selection": forms.SELECTIONS,
    "replacement": forms.REPLACEMENTS,
    "survival": forms.SELECTIONS,
}
# Settings that the libraries require. DEAP's are those of its OneMax example.
_PRESET_DEFAULTS: dict[str, dict[str, Any]] = {
    "deap": {"cxpb": 0.5, "mutpb": 0.2, "indpb": 0.05},
    "pygad": {"num_parents_mating": 2},
}


def given_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The settings as the user wrote them, less the population's size."""
    given = {key: value for key in _OPTIONS if (value := getattr(options, key)) is not None}
    if options.preset is not None:
        names = list(inspect.signature(getattr(rhs.presets, options.preset)).parameters)[1:]
        settings = dict(options.set or ())
        unknown = [f"--{key}" for key in given] + [key for key in settings if key not in names]
        if unknown:
            raise ValueError(
                f"--preset {options.preset} takes no {unknown[0]}: give --set NAME=VALUE, where "
                f"NAME is one of {', '.join(names)}"
            )
        return settings
    if options.set:
        raise ValueError(f"--set needs --preset, which is one of {', '.join(PRESETS)}")
    if "strategy" in given:
        others = [key for key in given if key not in ("strategy", "mutation")]
        if others := others + ["population"] * (options.population is not None):
            raise ValueError(f"--strategy takes only --mutation: leave out --{others[0]}")
    return given


def default_population(options: argparse.Namespace) -> int:
    """A strategy's parents are together one member."""
    return POPULATION if options.strategy is None else 1


def build(
    landscape: rhs.Landscape, preset: str | None, given: Mapping[str, Any]
) -> rhs.Heuristic | rhs.Algorithm:
    """A preset, a strategy or a GA."""
    length = landscape.length
    if preset is not None:
        settings = {key: _read(f"--set {key}", forms.setting, given[key], length) for key in given}
        return getattr(rhs.presets, preset)(
            landscape, **_PRESET_DEFAULTS.get(preset, {}) | settings
        )
    parts = {
        key: _read(f"--{key}", forms.from_form, text, _FORMS[key], length)
        if key in _FORMS
        else text
        for key, text in given.items()
    }
    if "strategy" in parts:
        sizes = _read("--strategy", forms.strategy_sizes, parts["strategy"])
        return rhs.EvolutionStrategy(landscape, mutation=parts.get("mutation", 1 / length), **sizes)
    selection = parts.get("selection", rhs.Proportional())
    if isinstance(selection, rhs.Proportional):
        _require_weights(landscape)
    crossover = parts.get("crossover", 0)
    G = rhs.SGA(
        landscape,
        mutation=parts.get("mutation", float(f"{MUTATIONS_PER_CHILD / length:.2g}")),
        crossover=crossover,
        selection=selection,
        mutate=parts.get("mutate", "after" if getattr(crossover, "margin", 0) else "before"),
    )
    rule = parts.get("replacement", rhs.Generational())
    if extras := {key: parts[key] for key in ("survival", "distinct") if key in parts}:
        if not isinstance(rule, rhs.Plus):
            raise ValueError(f"--{next(iter(extras))} needs --replacement plus")
        rule = rhs.Plus(rule.offspring, **extras)
    return rhs.Algorithm(G, rule, children=parts.get("children", 1))


def _read(option: str, parse: Any, *arguments: Any) -> Any:
    try:
        return parse(*arguments)
    except ValueError as error:
        raise ValueError(f"{option}: {error}") from None


def _require_weights(landscape: rhs.Landscape) -> None:
    """Refuse, in the command line's words, a fitness that proportional selection cannot use."""
    advice = "give a selection by rank, such as --selection tournament:2"
    if landscape.minimize:
        raise ValueError(f"proportional selection cannot minimise: {advice}")
    if landscape.knows_bounds and (lowest := landscape.bounds[0]) < 0:
        if lowest == -math.inf:
            raise ValueError(f"proportional selection cannot use infeasible genotypes: {advice}")
        advice += ", or --transform exp" * (landscape.source is not None)
        raise ValueError(
            f"proportional selection cannot use negative fitness (down to {lowest:.6g}): {advice}"
        )
