"""The search space of strings: indices, digits and text."""

import string
from collections.abc import Iterable, Sequence, Sized
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.populations.numerals import Numerals, count, numerals_of
from rhs_fast._util.checks import as_array, whole
from rhs_fast._util.immutable import Immutable
from rhs_fast._util.types import Digits, Element

Cardinality: TypeAlias = int | Sequence[int]

LARGEST_ALPHABET = 256  # a digit is one byte
LONGEST_STRING = 10**7
SEPARATOR = "-"  # between symbols, when some are longer than one character
_SYMBOLS = string.digits + string.ascii_uppercase + string.ascii_lowercase


def is_one_size(cardinality: Cardinality) -> bool:
    """Whether one size is given for all loci."""
    return type(cardinality) is int or as_array(cardinality, "cardinality").ndim == 0


def per_locus(cardinality: Cardinality, length: int | None) -> tuple[int, ...]:
    """The alphabet size of each locus, from one size or from one per locus."""
    if is_one_size(cardinality):
        size = whole(cardinality, "cardinality", 2, LARGEST_ALPHABET)
        return (size,) * whole(length, "length", 1, LONGEST_STRING)
    given = np.ravel(cardinality).tolist()
    sizes = tuple([whole(size, "cardinality", 1, LARGEST_ALPHABET) for size in given])
    if not sizes or length not in (None, len(sizes)):
        raise ValueError(f"cardinality has {len(sizes)} entries, but needs one per locus")
    return sizes


@cache
def _default_alphabet(size: int) -> Sequence[str]:
    return _SYMBOLS[:size] if size <= len(_SYMBOLS) else tuple(map(str, range(size)))


def _checked_alphabet(symbols: Sequence[str], size: int, locus: int) -> Sequence[str]:
    symbols = tuple(map(str, symbols)) if isinstance(symbols, Iterable) else ()
    if len(set(symbols)) != size or len(symbols) != size or not all(symbols):
        raise ValueError(f"the alphabet of locus {locus} must have {size} distinct symbols")
    return "".join(symbols) if all(len(symbol) == 1 for symbol in symbols) else symbols


class Strings(Immutable):
    """All strings over given alphabets. An index is the numeral, leftmost locus most significant.

    `n` is the number of strings, `length` the number of loci, and `cardinality` and `alphabets`
    hold each locus's number of symbols and the symbols themselves.
    """

    def __init__(
        self, cardinality: tuple[int, ...], alphabets: Sequence[Sequence[str]] | None = None
    ) -> None:
        self.cardinality = cardinality
        self.length = len(cardinality)
        self.n: int = count(cardinality)
        if alphabets is None:
            self.alphabets = tuple(map(_default_alphabet, cardinality))
        elif not isinstance(alphabets, Sized):
            raise ValueError(f"alphabets must list the symbols of each locus, not {alphabets!r}")
        elif len(alphabets) != self.length:
            raise ValueError(f"{self.length} loci need as many alphabets, not {len(alphabets)}")
        else:
            self.alphabets = tuple(
                map(_checked_alphabet, alphabets, cardinality, range(self.length))
            )

    @cached_property
    def is_binary(self) -> bool:
        """Whether every locus has two symbols."""
        return self.cardinality.count(2) == self.length

    @cached_property
    def _separator(self) -> str:
        if all(isinstance(symbols, str) for symbols in self.alphabets):
            return ""
        used = "".join("".join(symbols) for symbols in set(self.alphabets))
        return next((mark for mark in (SEPARATOR, ",", "|") if mark not in used), "\t")

    @cached_property
    def _numerals(self) -> Numerals:
        return numerals_of(self.cardinality)

    def index(self, text: Element) -> int:
        """The index of a string given as text, or the checked index itself."""
        if not isinstance(text, str):
            return whole(text, "an element's index", 0, self.n - 1)
        if not self._separator and (i := self._numerals.index(text, self.alphabets)) is not None:
            return i
        symbols = text.split(self._separator) if self._separator else text
        if len(symbols) != self.length:
            raise ValueError(f"{text!r} has {len(symbols)} loci, but strings have {self.length}")
        for locus, (symbol, alphabet) in enumerate(zip(symbols, self.alphabets, strict=True)):
            if symbol not in alphabet or (isinstance(alphabet, str) and len(symbol) != 1):
                raise ValueError(
                    f"{text!r} has {symbol!r} at locus {locus}, where the alphabet is "
                    + ", ".join(alphabet)
                )
        return int(self.indices([a.index(s) for s, a in zip(symbols, self.alphabets, strict=True)]))

    def genotype(self, i: Element) -> str:
        """The text of the string with index i."""
        i = i if type(i) is int and 0 <= i < self.n else self.index(i)
        if not self._separator:
            return self._numerals.text(i, self.alphabets)
        digits = self.digits([i])[0].tolist()
        return self._separator.join([a[d] for a, d in zip(self.alphabets, digits, strict=True)])

    def digits(self, indices: ArrayLike) -> Digits:
        """The digits of each index, on a new last axis."""
        return self._numerals.digits(indices)

    def indices(self, digits: ArrayLike) -> np.ndarray:
        """The index of each row of digits: int64, or Python integers when n passes 2^63."""
        return self._numerals.indices(digits)

    def _checked_digits(self, digits: ArrayLike) -> Digits:
        return self._numerals.checked(digits)
