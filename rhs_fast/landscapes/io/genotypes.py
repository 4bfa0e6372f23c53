"""The genotypes of a table's rows, spelled out in one column or given as a column per locus."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from rhs_fast._core.populations.loci import codes_seen, numerals
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Digits, Ints
from rhs_fast.landscapes.io.columns import Column, listing, option, text_column
from rhs_fast.landscapes.strings import LARGEST_ALPHABET, SEPARATOR

_WRAPPING = "[](){}<>'\"= "  # no locus, if every genotype has it in one place
_BLANKS = frozenset({"", "?", "NA", "N/A", "#N/A", "<NA>", "NAN"})
_TRUTH = {"false": "0", "true": "1"}
_INTEGER = re.compile(r"[-+]?\d{1,15}")


def _sorted(symbols: Iterable[str]) -> tuple[str, ...]:
    alphabet = sorted(set(symbols))
    return tuple(sorted(alphabet, key=int) if all(map(_INTEGER.fullmatch, alphabet)) else alphabet)


class Genotypes:
    """Row i has `symbols[locus][codes[i, locus]]` at each locus, as read from `columns`."""

    def __init__(
        self, columns: Sequence[Column], codes: Digits, symbols: list[dict[int, str]]
    ) -> None:
        self.columns, self.codes, self.symbols = columns, codes, symbols
        self.alphabets = [_sorted(names.values()) for names in symbols]
        self.cardinality = [len(alphabet) for alphabet in self.alphabets]
        self.n = math.prod(self.cardinality)

    @cached_property
    def indices(self) -> Ints:
        """Each row's index, modulo 2^64."""
        worth = np.zeros((len(self.symbols), 256), np.uint64)
        stride = 1
        for locus in reversed(range(len(worth))):
            for code, symbol in self.symbols[locus].items():
                worth[locus, code] = self.alphabets[locus].index(symbol) * stride % 2**64
            stride = stride * self.cardinality[locus] % 2**64
        return numerals(self.codes, worth)

    @cached_property
    def distinct(self) -> int:
        """The number of different genotypes."""
        return 1 + int(np.count_nonzero(np.diff(np.sort(self.indices))))

    @property
    def is_complete(self) -> bool:
        """Whether every string over the alphabets has a row."""
        return self.n <= len(self.codes) and self.distinct == self.n

    def only(self, loci: list[int]) -> "Genotypes":
        """Some of the loci, of genotypes that have a column for each."""
        columns, symbols = [self.columns[i] for i in loci], [self.symbols[i] for i in loci]
        return Genotypes(columns, self.codes[:, loci], symbols)

    def _fault(self, locus: int, strays: Iterable[str], complaint: str) -> ValueError:
        codes = [code for code, symbol in self.symbols[locus].items() if symbol in strays]
        column = self.columns[locus if len(self.columns) > 1 else 0]
        return column.fault(int(np.isin(self.codes[:, locus], codes).argmax()), complaint)

    def lone_allele(self) -> str:
        """For a message: the first allele that one row alone has, which may be a slip."""
        for locus, names in enumerate(self.symbols):
            counts = np.bincount(self.codes[:, locus])
            if counts.max() > 1 and 1 in counts:
                code = counts.tolist().index(1)
                place = self.columns[0].place(int(np.argmax(self.codes[:, locus] == code)))
                return f" (only {place} has {names[code]!r} at its locus)"
        return ""

    def checked(self) -> "Genotypes":
        """These genotypes, with slips of letter case undone and other slips refused."""
        for locus, alphabet in enumerate(self.alphabets):
            blanks = [symbol for symbol in alphabet if symbol.upper() in _BLANKS]
            if blanks:
                raise self._fault(locus, blanks, "where an allele is needed: fill in or delete it")
            digits = [code for code, s in self.symbols[locus].items() if _INTEGER.fullmatch(s)]
            mixed = 0 < len(digits) < len(self.symbols[locus]) and not self.is_complete
            if mixed and np.isin(self.codes[:, locus], digits).mean() > 0.7 and len(digits) < 10:
                strays = [symbol for symbol in alphabet if not _INTEGER.fullmatch(symbol)]
                raise self._fault(locus, strays, "where other rows have digits: correct it")
        sizes = [len({symbol.upper() for symbol in alphabet}) for alphabet in self.alphabets]
        if sizes == self.cardinality or self.is_complete:
            return self
        symbols = []
        for locus, names in enumerate(self.symbols):  # each symbol takes its commonest spelling
            counts = np.bincount(self.codes[:, locus])
            usual = {names[c].upper(): names[c] for c in sorted(names, key=counts.__getitem__)}
            symbols.append({code: usual[symbol.upper()] for code, symbol in names.items()})
        folded = Genotypes(self.columns, self.codes, symbols)
        if folded.distinct == self.distinct:
            return folded
        changed = [locus for locus, size in enumerate(sizes) if size < self.cardinality[locus]]
        if any(sizes[locus] == 1 for locus in changed):  # the alleles a and A of genetics
            return self
        raise self._fault(
            changed[0],
            set(self.alphabets[changed[0]]) - set(folded.alphabets[changed[0]]),
            "and other rows differ from it in letter case alone: write each allele one way",
        )


def _from_characters(columns: Sequence[Column], characters: Digits) -> Genotypes:
    length = characters.shape[1]
    require_memory(3000 * length, f"reading genotypes of {length:,} loci", "drop constant loci")
    symbols: list[dict[int, str]] = [{} for _ in range(length)]
    for position in np.flatnonzero(codes_seen(characters)).tolist():
        symbols[position // 256][position % 256] = chr(position % 256)
    return Genotypes(columns, characters, symbols)


def _from_symbols(columns: Sequence[Column], loci: Iterable[Column]) -> Genotypes:
    codes, symbols = [], []
    for locus in loci:
        if locus.symbols is None or len(locus.symbols[0]) > LARGEST_ALPHABET:
            raise ValueError(
                f"a locus of {listing(columns)} has {len(set(locus.cells)):,} alleles, but at most "
                f"{LARGEST_ALPHABET} are possible: check {option('genotype')}"
            )
        alleles, places = locus.symbols
        codes.append(places)
        symbols.append({i: _TRUTH.get(symbol.lower(), symbol) for i, symbol in enumerate(alleles)})
    return Genotypes(columns, np.array(codes, np.uint8).T, symbols)


def _without_points(column: Column) -> Column:
    """Whole numbers that were saved as 1.0 or 1,0, as they were before."""
    if (b"." in column.text or b"," in column.text) and column.is_whole:
        return text_column(column, list(map(str, column.numbers.astype(np.int64).tolist())))
    return column


def by_locus(columns: Sequence[Column]) -> Genotypes:
    """Genotypes from one column per locus."""
    plain = [_without_points(column) for column in columns]
    if all(column.is_single_characters for column in plain):
        loci = np.empty((len(plain), plain[0].rows + 64), np.uint8)[:, :-64]  # no cache aliasing
        for locus, column in zip(loci, plain, strict=True):
            locus[:] = np.frombuffer(column.text, "<u2")
        return _from_characters(columns, loci.T)
    return _from_symbols(columns, plain)


def _with_leading_zeros(column: Column) -> Column:
    """Genotypes that a spreadsheet took for numbers, as they were before.

    One that kept a leading zero shows that none was lost, and high digits suggest decimal indices.
    """
    text = b"\0" + column.text
    if text.translate(None, b"01234\0") or re.search(rb"\x00(0\d|\x00)", text):
        return column
    width = max(map(len, column.cells))
    require_memory(3 * width * column.rows, f"column {column.name!r}", "check its longest cell")
    return text_column(column, [cell.zfill(width) for cell in column.cells])


def _split(cell: str, joint: str) -> list[str]:
    return [
        s.strip(_WRAPPING) for s in cell.strip(_WRAPPING).split(None if joint == " " else joint)
    ]


def _joint(column: Column) -> str:
    """The mark between loci, if there is one. A hyphen may instead be an alignment's gap."""
    first = column.text[: column.text.index(0)].decode().strip(_WRAPPING)
    joint = next((mark for mark in ",;| " + SEPARATOR if mark in first), "")
    if joint == SEPARATOR:
        lengths = set(map(len, first.split(joint)))
        hyphens = column.text.count(b"-") == first.count(joint) * column.rows
        if 0 in lengths or (column.characters is not None and (len(lengths) > 1 or not hyphens)):
            return ""
    return joint


def spelled(column: Column) -> Genotypes:
    """Genotypes from one column that holds them whole, such as 0110, [0 1 1 0] or Ala-Gly."""
    rounded = b"+" in column.text and re.search(rb"\d[.,]?\d*[Ee]\+\d+\x00", column.text)
    if rounded:
        raise column.fault(
            column.text.count(0, 0, rounded.start()),
            "a genotype rounded as if it were a number: save that column as text",
        )
    plain = _without_points(column)
    if plain.characters is None:
        plain = _with_leading_zeros(plain)
    joint = _joint(plain)
    if plain.characters is not None and not joint:
        genotypes = _from_characters([column], plain.characters)
    else:
        rows = [_split(cell, joint) for cell in plain.cells] if joint else plain.cells
        length = Counter(len(row) for row in rows if row).most_common(1)
        for i, row in enumerate(rows):
            if not row or len(row) != length[0][0]:
                raise column.fault(
                    i,
                    f"but most genotypes have {length[0][0] if length else 'some'} loci: correct "
                    f"or delete the row, or name other columns with {option('genotype')}",
                )
        genotypes = _from_symbols(
            [column], (text_column(column, c) for c in zip(*rows, strict=True))
        )
    loci = [i for i, a in enumerate(genotypes.alphabets) if len(a) > 1 or a[0] not in _WRAPPING]
    if len(loci) in (0, len(genotypes.alphabets)):
        return genotypes
    return Genotypes([column], genotypes.codes[:, loci], [genotypes.symbols[i] for i in loci])
