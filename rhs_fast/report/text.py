"""A study's summary as text for a terminal."""

from __future__ import annotations

import math
import statistics
import textwrap
from collections.abc import Iterator, Mapping

from rhs_fast._util.text import printable, shortened, shortened_apart
from rhs_fast.report.summary import Data

_MOST_POINTS = 10
_MOST_STALLS = 5
_MOST_SHARES = 3

Labels = Mapping[str, str]


def as_text(data: Data) -> str:
    """The whole report."""
    names = labels(data)
    sections = (
        heading(data),
        _course(data, names),
        _optimum(data),
        _stalls(data, names),
        _stable(data, names),
    )
    texts = ("\n".join(map(printable, lines)) for lines in sections)
    return "\n\n".join(filter(None, texts))


def labels(data: Data) -> Labels:
    """A short label for each genotype shown. No two are alike, and the optimum's is unmarked."""
    simulated, stable = data["simulated"], data["stable_points"]
    points = [*stable["points"][:_MOST_POINTS], *filter(None, [stable.get("unstable_limit")])]
    tops = [row["expected_commonest"] or [] for row in data["course"]]
    tops += [point["commonest"] for point in points]
    return shortened_apart(
        [
            *data["landscape"]["best"][:1],
            *(each["genotype"] for each in simulated["final_commonest"] or []),
            *(stall["commonest"] for stall in simulated["stalls"][:_MOST_STALLS]),
            *(each["genotype"] for top in tops for each in top[:_MOST_SHARES]),
        ]
    )


def _count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _shares(top: list[Data], names: Labels, width: int = 50) -> str:
    """As many of the commonest types as fit, one at least."""
    parts = [f"{names[each['genotype']]} {_percent(each['share'])}" for each in top[:_MOST_SHARES]]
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
    if landscape["source"]:
        columns, _, counts = landscape["source"]["text"].rpartition("; ")
        yield from textwrap.wrap(f"Read: {columns};", 100, subsequent_indent="  ")
        yield f"  {counts}"
    if landscape["best"]:
        others = landscape["optima"] - 1
        tied = f" and {_count(others, 'other')}" if others else ""
        best = shortened(landscape["best"][0]) + tied
        yield f"Best: {best}, fitness {landscape['best_fitness']:.6g}"
    yield (
        f"GA: population {settings['population']:,}, mutation {settings['mutation']}, "
        f"{settings['crossover']}, {settings['selection']}"
    )


def _course(data: Data, names: Labels) -> Iterator[str]:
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
                _shares(row["expected_commonest"], names) if model else "-",
            ]
        )
    yield from _table(rows)
    top = data["simulated"]["final_commonest"]
    commonest = _shares(top, names, 66) if top else "too many to count"
    yield f"  Commonest at the end of the runs: {commonest}"
    if model is None:
        yield f"  No expected course: {data['why_no_model']}."
        return
    classes = f"{model['types']:,} {model['by']} classes"
    if model["approximate"]:
        yield f"  ~ Approximate: from a model of {classes}, which takes the genotypes"
        yield "    in each class as equally common. The simulated figures are of the real GA."
    elif model["by"]:
        yield f"  The infinite population's course is exact, and computed on {classes}."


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
    if (within := exact["within_generations"]) is not None:
        horizon = _count(data["settings"]["generations"], "generation")
        yield f"         within {horizon} with probability {_chance(within)}"


def _chance(probability: float) -> str:
    """That of an event which a random start makes neither impossible nor sure."""
    text = f"{probability:.7g}"
    return "below 1e-300" if probability < 1e-300 else "above 0.9999999" if text == "1" else text


def exact_wait(exact: Data) -> str:
    """What a solved chain says of the wait."""
    if exact["log10_probability"] is None:
        return "it is never found"
    if (mean := exact["mean_if_found"]) or exact["log10_mean_if_found"] is None:
        wait = f"after {mean:.7g} generations on average"
    else:
        wait = f"after 10^{exact['log10_mean_if_found']:.3f} generations on average"
    if exact["sure"]:
        return wait
    tiny = exact["log10_probability"] < -300
    chance = f"10^{exact['log10_probability']:.3f}" if tiny else _chance(exact["probability"])
    return f"found with probability {chance}, {wait}"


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


def stall_headline(data: Data, names: Labels) -> str:
    """How many runs stalled and where, or nothing if none did."""
    if not (stalls := data["simulated"]["stalls"]):
        return ""
    count = sum(stall["runs"] for stall in stalls)
    where = names[stalls[0]["commonest"]] if len(stalls) == 1 else f"{len(stalls):,} places"
    return f"{count:,} of {_count(data['settings']['replicates'], 'run')} stalled at {where}"


def _stalls(data: Data, names: Labels) -> Iterator[str]:
    if not (stalls := data["simulated"]["stalls"]):
        return
    yield f"{stall_headline(data, names)}: nothing better turned up in the second half"
    rows = [["runs", "mean fitness", "best held", "last improved", "commonest at the end"]]
    marked = False
    for stall in stalls[:_MOST_STALLS]:
        apart = stall["common_in_a_stable_point"] is False
        marked |= apart
        fitness = (f"{stall[key]:#.5g}" for key in ("mean_fitness", "best_fitness"))
        place = names[stall["commonest"]] + " *" * apart
        rows.append([f"{stall['runs']:,}", *fitness, f"{stall['last_improved']:,}", place])
    yield from _table(rows)
    if len(stalls) > _MOST_STALLS:
        yield f"  ... and {len(stalls) - _MOST_STALLS:,} more (see --json)"
    if marked:
        yield "  * Not common in any stable point that was found for the infinite population."
    if data["simulated"]["found_at"] is None:
        yield "  The optimum is not known, so a run may have stalled at it."


def _modulus(point: Data) -> str:
    """With enough digits to show on which side of 1 it lies."""
    if (modulus := point["largest_eigenvalue_modulus"]) is None:
        return "-"
    gap = abs(1 - modulus)
    if min(gap, modulus) < 1e-12:
        return f"about {round(modulus)}"
    return f"{modulus:.{3 if gap > 0.1 else 2 - math.floor(math.log10(gap))}g}"


def _stable(data: Data, names: Labels) -> Iterator[str]:
    stable = data["stable_points"]
    if "why_not" in stable:
        yield f"Stable points: {stable['why_not']}"
        return
    points, model = stable["points"], stable["model"]
    of = "the approximate model" if model["approximate"] else "an infinite population"
    extent = "there is no other" if stable["complete"] else "there may be more"
    found = f"{len(points)} found; {extent}" if points else "none found, though there may be some"
    yield f"Stable points of {of}: {found}"
    if points:
        rows = [["mean fitness", "|eigenvalue|", "commonest"]]
        for point in points[:_MOST_POINTS]:
            commonest = _shares(point["commonest"], names, 66)
            commonest += "" if point["stable"] else " (stability not proved)"
            rows.append([f"{point['mean_fitness']:#.5g}", _modulus(point), commonest])
        yield from _table(rows)
        if len(points) > _MOST_POINTS:
            yield f"  ... and {len(points) - _MOST_POINTS} more (see --json)"
        yield "  In the long run, a small disturbance shrinks by |eigenvalue| each generation."
        yield "  A finite population can leave these points, and can stall elsewhere."
    if stable["even_within_classes"] and not stable["complete"]:
        yield f"  Only populations that are even within each {model['by']} class were searched."
    if (limit := stable["unstable_limit"]) is not None:
        verdict = "not known to be stable" if limit["stable"] is None else "unstable"
        if limit["largest_eigenvalue_modulus"] is not None:
            verdict += f" (|eigenvalue| {_modulus(limit)})"
        yield f"  The flow from a random start ends at a point that is {verdict}:"
        commonest = _shares(limit["commonest"], names)
        yield f"    mean fitness {limit['mean_fitness']:#.5g}, {commonest}"
        if limit["stable"] is False:
            yield "    Chance moves any real population off it."
