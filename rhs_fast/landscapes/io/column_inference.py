"""Which columns of a table hold the genotype, and which the fitness.

A keyword decides first, then a column's name, then its contents. What is still open is an error
that lists the candidates.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from rhs_fast.landscapes.io.columns import Column, listing, name_key, option
from rhs_fast.landscapes.io.genotypes import Genotypes, by_locus, spelled
from rhs_fast.landscapes.strings import LARGEST_ALPHABET

FITNESS_NAMES = frozenset({"fitness"})
GENOTYPE_NAMES = frozenset(
    {"genotype", "genotypes", "sequence", "sequences", "seq", "haplotype", "bitstring"}
)
_LABEL = re.compile(r"(unnamed\d+)?|(row|sample)?(id|name)|index|row")  # genotypes as a last resort
_NUMBERED = re.compile(r"(\D*)(\d{1,9})")  # such as pos12
_BOOKKEEPING = re.compile(r"rep(licate)?|batch|date|notes?")  # never genotypes, unless named


def _named(columns: Sequence[Column], name: Any, keyword: str) -> Column:
    found = [column for column in columns if column.name == str(name)]
    found = found or [column for column in columns if column.key == name_key(str(name))]
    if len(found) != 1:
        raise ValueError(
            f"{option(keyword)} names {name!r}, but {len(found) or 'no'} columns are called "
            f"that; the columns are {listing(columns)}"
        )
    return found[0]


def _named_genotypes(columns: Sequence[Column], names: Any) -> Genotypes:
    if isinstance(names, str) and all(column.name != names for column in columns):
        names = names.split(",")
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    chosen = [_named(columns, name, "genotype") for name in names]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"{option('genotype')} must name one or more columns, each once")
    return spelled(chosen[0]) if len(chosen) == 1 else by_locus(chosen)


def _numbers_the_rows(column: Column) -> bool:
    """Whether the cells count from 0 or 1, in any order."""
    if column.rows < 3 or (column.characters is not None and column.rows > 10):
        return False
    first = column.numbers.min()
    return first in (0, 1) and np.array_equal(
        np.sort(column.numbers), first + np.arange(column.rows)
    )


def _may_be_locus(column: Column) -> bool:
    if column.is_single_characters:
        return True
    if column.symbols is None or column.is_measured:
        return False
    cells, places = column.symbols
    if "" in cells and 2 * np.count_nonzero(places == cells.index("")) >= column.rows:
        return False
    alleles = {cell.lower() for cell in cells if cell}
    return len(alleles) <= min(LARGEST_ALPHABET, max(2, column.rows // 2))


def _unclear_genotype(readings: Sequence[Genotypes]) -> ValueError:
    return ValueError(
        "it is unclear which columns hold the genotype: choose "
        + " or ".join(f"[{listing(reading.columns)}]" for reading in readings)
        + f" with {option('genotype')}"
    )


def _places(columns: Sequence[Column]) -> list[int]:
    """The numbers in names such as pos1, pos2, ..., if they count the columns from 0 or 1."""
    names = [match for column in columns if (match := _NUMBERED.fullmatch(column.name.lower()))]
    places = [int(match[2]) for match in names]
    alike = len({match[1] for match in names}) == 1 and len(set(places)) == len(columns)
    return places if alike and max(places) - min(1, *places) < len(places) else []


def _sorted_back(genotypes: Genotypes) -> Genotypes:
    """Loci in the order of their numbers, if the columns were sorted as pos1, pos10, pos2."""
    places, keys = _places(genotypes.columns), [column.key for column in genotypes.columns]
    if places == sorted(places) or keys != sorted(keys):
        return genotypes
    return genotypes.only(np.argsort(places).tolist())


def _require_order(columns: Sequence[Column]) -> None:
    """Text and crossover depend on the order of the loci. Bits of a numeral count down to 0."""
    places = _places(columns)
    if places not in (sorted(places), [*reversed(range(len(places)))]):
        raise ValueError(
            f"the columns {listing(columns)} are not in the order of their numbers, so the order "
            f"of the loci is unclear: sort them, or list them in order with {option('genotype')}"
        )


def _locus_readings(columns: Sequence[Column]) -> list[Genotypes]:
    """Ways to take columns as loci: all that could be, or the alike ones if they say as much."""
    every = by_locus(columns)
    varying = [i for i, size in enumerate(every.cardinality) if size > 1]
    if not varying:
        return []
    alleles = {symbol for i in varying for symbol in every.alphabets[i]}
    letters = any(len(symbol) == 1 and symbol.isalpha() for symbol in alleles)
    constant = [
        i
        for i, (symbol, *others) in enumerate(every.alphabets)
        if not others and (symbol in alleles or (letters and len(symbol) == 1 and symbol.isalpha()))
    ]
    usual = Counter(every.alphabets[i] for i in varying).most_common(1)[0][0]
    alike = [i for i in varying if set(every.alphabets[i]) <= set(usual)]
    if len(alike) == len(columns):
        return [every]
    wide, narrow = every.only(sorted(varying + constant)), every.only(sorted(alike + constant))
    return [wide, narrow] if alike != varying and narrow.distinct == wide.distinct else [wide]


def _inferred_genotypes(columns: Sequence[Column]) -> Genotypes | None:
    """The one reading that tells the rows apart; of several, the one that fills its space."""
    loci = [column for column in columns if _may_be_locus(column)]
    readings, faults = [], []
    for column in columns:
        if not column.is_single_characters and not column.is_measured:
            try:
                readings.append(spelled(column))
            except ValueError as fault:
                faults += [] if column.is_whole and len(columns) > 1 else [fault]
    readings = [reading for reading in readings if reading.n > 1]
    if len(loci) > 1 or (loci and not readings):
        readings += map(_sorted_back, _locus_readings(loci))
    if not readings:
        if faults:
            raise faults[0]
        return None
    if len(readings) == 1:
        return readings[0]
    most = max(reading.distinct for reading in readings)
    readings = [reading for reading in readings if 2 * reading.distinct > most]
    readings = [reading for reading in readings if reading.is_complete] or readings
    best = max(readings, key=lambda reading: len(reading.alphabets))
    if not all(_agree(best, reading) for reading in readings):
        raise _unclear_genotype(readings)
    return best


def _agree(first: Genotypes, second: Genotypes) -> bool:
    return first.n == second.n and np.array_equal(first.indices, second.indices)


def _repeats(columns: Sequence[Column], genotypes: Genotypes) -> list[Column]:
    """The columns that give the genotypes again, whole or one locus each."""
    found = []
    loci = {codes.tobytes() for codes in genotypes.codes.T}
    for column in columns:
        if column.is_single_characters:
            found += [column] * (column.text[::2] in loci)
        elif not column.is_measured:
            with suppress(ValueError):
                found += [column] * _agree(genotypes, spelled(column))
    return found


def _fitness_among(candidates: Sequence[Column], columns: Sequence[Column]) -> Column:
    numeric = [column for column in candidates if column.is_numeric]
    if len(numeric) == 1 or len(candidates) == 1:
        return (numeric or candidates)[0]
    numeric = numeric or [column for column in columns if column.is_numeric]
    if not numeric:
        raise ValueError(f"no column holds plain numbers to be the fitness: {listing(columns)}")
    raise ValueError(
        f"it is unclear which column is the fitness: choose one of {listing(numeric)} "
        f"with {option('fitness')}"
    )


def assign_roles(
    columns: Sequence[Column], fitness: Any, genotype: Any
) -> tuple[Column, Genotypes | Column | None]:
    """The fitness column, and the genotypes, or else a column of indices, or else nothing."""
    values = None if fitness is None else _named(columns, fitness, "fitness")
    genotypes = None if genotype is None else _named_genotypes(columns, genotype)
    if genotypes and values in genotypes.columns:
        raise ValueError(f"column {fitness!r} cannot be both the fitness and the genotype")
    rest = [c for c in columns if not (genotypes and c in genotypes.columns)]
    called = [column for column in rest if column.key in FITNESS_NAMES]
    if values is None and (called or len(rest) == 1):
        values = _fitness_among(called or rest, columns)
    rest = [column for column in rest if column is not values]

    called = [column for column in rest if column.key in GENOTYPE_NAMES]
    if not genotypes and len(called) == 1 and not _numbers_the_rows(called[0]):
        genotypes = spelled(called[0])
    if values and genotypes:
        return values, genotypes

    labels = [c for c in rest if _LABEL.fullmatch(c.key) and not c.is_measured]
    counters = [c for c in [*called, *labels, columns[0]] if c in rest and _numbers_the_rows(c)]
    rest = [c for c in rest if c not in counters + labels and not _BOOKKEEPING.fullmatch(c.key)]
    if values is None and len(rest) == 1 and rest[0].is_numeric and not genotypes:
        values = rest.pop()
    genotypes = genotypes or _inferred_genotypes(rest)
    genotypes = genotypes or _inferred_genotypes([c for c in labels if c not in counters])
    if genotypes and genotype is None:
        _require_order(genotypes.columns)
    if values is None:
        rest = [c for c in rest if not (genotypes and c in genotypes.columns)]
        if genotypes and len(rest) > 1:
            repeats = _repeats(rest, genotypes)
            rest = [column for column in rest if column not in repeats]
        values = _fitness_among(rest or (counters[:1] if genotypes else []), columns)
    if genotypes:
        return values, genotypes
    others = [c for c in columns if c is not values and c not in counters and not c.is_measured]
    if others:
        raise ValueError(
            f"no column is clearly the genotype: choose among {listing(others)} "
            f"with {option('genotype')}"
        )
    return values, counters[0] if counters else None
