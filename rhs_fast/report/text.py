"""A study's summary as text for a terminal."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator

from rhs_fast._util.text import printable, shortened
from rhs_fast.report.summary import Data

_MOST_POINTS = 10


def as_text(data: Data) -> str:
    """The whole report."""
    sections = (heading(data), _course(data), _optimum(data), _stable(data))
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections)


def _count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _shares(top: list[Data], width: int = 50) -> str:
    """As many of the commonest types as fit, one at least."""
    parts = [f"{shortened(each['genotype'])} {_percent(each['share'])}" for each in top[:3]]
    while len(parts) > 1 and len(", ".join(parts)) > width:
        parts.pop()
    return ", ".join(parts) or "all equally common"


def _percent(share: float) -> str:
    return f"{100 * share:.{2 if share < 0.99 else 4}g}%"


def _table(rows: list[list[str]]) -> Iterator[str]:
    """Numbers to the right; the last column, which is text, to the left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *numbers, text in rows:
        yield "  " + "  ".join([*map(str.rjust, numbers, widths), text]).rstrip()


def heading(data: Data) -> Iterator[str]:
    """The landscape and the settings."""
    landscape, settings = data["landscape"], data["settings"]
    loci = _count(landscape["loci"], "locus", "loci")
    yield f"{landscape['name']}: {landscape['genotypes']} genotypes on {loci}"
    if landscape["best"]:
        others = landscape["optima"] - 1
        tied = f" and {_count(others, 'other')}" if others else ""
        best = shortened(landscape["best"][0]) + tied
        yield f"Best: {best}, fitness {landscape['best_fitness']:.6g}"
    yield (
        f"GA: population {settings['population']:,}, mutation {settings['mutation']}, "
        f"{settings['crossover']}, {settings['selection']}"
    )


def _course(data: Data) -> Iterator[str]:
    model, settings = data["model"], data["settings"]
    runs = f"{_count(settings['replicates'], 'run')} (seed {settings['seed']})"
    yield f"Mean fitness from a random start: an infinite population, and {runs}"
    expected = "expected~" if model and model["approximate"] else "expected"
    rows = [["generation", expected, "simulated", "lowest", "highest", f"commonest {expected}"]]
    for row in data["course"]:
        simulated = (row["simulated_mean_fitness"], *row["simulated_range"])
        rows.append(
            [
                f"{row['generation']:,}",
                f"{row['expected_mean_fitness']:#.5g}" if model else "-",
                *(f"{value:#.5g}" for value in simulated),
                _shares(row["expected_commonest"]) if model else "-",
            ]
        )
    yield from _table(rows)
    top = data["simulated"]["final_commonest"]
    yield f"  Commonest at the end of the runs: {_shares(top, 66) if top else 'too many to count'}"
    if model is None:
        yield "  No expected course: too many genotypes, and no coarser model (see --patience)."
        return
    classes = f"{model['types']:,} {model['by']} classes"
    if model["approximate"]:
        yield f"  ~ Approximate: from a model of {classes}, which takes the genotypes"
        yield "    in each class as equally common. The simulated figures are of the real GA."
    elif model["by"]:
        yield f"  The expected course is exact, and computed on {classes}."


def _optimum(data: Data) -> Iterator[str]:
    simulated, exact = data["simulated"], data["exact"]
    yield "Finding the optimum"
    reached = f"the best fitness reached was {simulated['best_fitness']:.6g}"
    if simulated["found_at"] is None:
        yield f"  Simulated: the optimum is not known; {reached}"
    else:
        found = _found(simulated["found_at"], data["settings"]["generations"], reached)
        yield f"  Simulated: {found}"
    if not exact["solved"]:
        yield f"  Exact: the chain has {exact['states']} states, {exact['why_not']}"
        return
    yield f"  Exact: {exact_wait(exact)} (a chain of {exact['states']} states)"
    if exact["probability"] and exact["within_generations"] is not None:
        horizon = _count(data["settings"]["generations"], "generation")
        yield f"         within {horizon} with probability {exact['within_generations']:.7g}"


def exact_wait(exact: Data) -> str:
    """What a solved chain says of the wait."""
    if not exact["sure"] and not exact["probability"]:
        return "it is never found"
    if (mean := exact["mean_if_found"]) is not None:
        wait = f"after {mean:.7g} generations on average"
    else:
        wait = f"after 10^{exact['log10_mean_if_found']:.3f} generations on average"
    return wait if exact["sure"] else f"found with probability {exact['probability']:.7g}, {wait}"


def _found(found_at: list[int | None], generations: int, reached: str) -> str:
    times = [t for t in found_at if t is not None]
    within = f"{len(times):,} of {_count(len(found_at), 'run')} found it"
    if not times:
        return f"{within} within {_count(generations, 'generation')}; {reached}"
    if min(times) == max(times):
        return f"{within}, in generation {times[0]:,}"
    median = statistics.median_low(math.inf if t is None else t for t in found_at)
    half = f"; half of all runs by {median:,}" if median < math.inf else ""
    return f"{within}, in generations {min(times):,} to {max(times):,}{half}"


def _stable(data: Data) -> Iterator[str]:
    stable, model = data["stable_points"], data["model"]
    points = stable["points"]
    if "why_not" in stable:
        yield f"Stable points: {stable['why_not']}"
        return
    of = " of the approximate model" if model["approximate"] else ""
    extent = "there is no other" if stable["complete"] else "there may be more"
    if not points:
        yield f"Stable points{of}: none found (the flow may cycle, or end on a continuum)"
        return
    yield f"Stable points{of}: where a large population stalls ({len(points)} found; {extent})"
    rows = [["mean fitness", "|eigenvalue|", "commonest"]]
    for point in points[:_MOST_POINTS]:
        modulus = point["largest_eigenvalue_modulus"]
        digits = 3 if modulus is None or modulus < 0.99 else 2 - math.floor(math.log10(1 - modulus))
        stability = "-" if modulus is None else f"{modulus:.{digits}g}"
        rows.append([f"{point['mean_fitness']:#.5g}", stability, _shares(point["commonest"], 66)])
    yield from _table(rows)
    if len(points) > _MOST_POINTS:
        yield f"  ... and {len(points) - _MOST_POINTS} more (see --json)"
    yield "  A disturbance shrinks by the factor |eigenvalue| each generation."
