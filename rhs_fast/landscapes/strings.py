"""The search space of strings: indices, digits and text."""

import math
import string
from collections.abc import Iterable, Sequence, Sized
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.checks import as_array, whole
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Digits, Element

Cardinality: TypeAlias = int | Sequence[int]

LARGEST_ALPHABET = 256  # a digit is one byte
LONGEST_STRING = 10**7
SEPARATOR = "-"  # between symbols, when some are longer than one character
_SYMBOLS = string.digits + string.ascii_uppercase + string.ascii_lowercase


def per_locus(cardinality: Cardinality, length: int | None) -> tuple[int, ...]:
    """The alphabet size of each locus, from one size or from one per locus."""
    if as_array(cardinality, "cardinality").ndim == 0:
        size = whole(cardinality, "cardinality", 2, LARGEST_ALPHABET)
        return (size,) * whole(length, "length", 1, LONGEST_STRING)
    sizes = tuple(whole(c, "cardinality", 1, LARGEST_ALPHABET) for c in np.ravel(cardinality))
    if not sizes or length not in (None, len(sizes)):
        raise ValueError(f"cardinality has {len(sizes)} entries, but needs one per locus")
    return sizes


def _default_alphabet(size: int) -> Sequence[str]:
    return _SYMBOLS[:size] if size <= len(_SYMBOLS) else tuple(map(str, range(size)))


def _checked_alphabet(symbols: Sequence[str], size: int, locus: int) -> Sequence[str]:
    symbols = tuple(map(str, symbols)) if isinstance(symbols, Iterable) else ()
    if len(set(symbols)) != size or len(symbols) != size or not all(symbols):
        raise ValueError(f"the alphabet of locus {locus} must have {size} distinct symbols")
    return "".join(symbols) if all(len(symbol) == 1 for symbol in symbols) else symbols


def _count(sizes: tuple[int, ...]) -> int:
    return math.prod(c ** sizes.count(c) for c in set(sizes))


def _digits(numerals: np.ndarray, sizes: tuple[int, ...]) -> Digits:
    """Long numerals are halved, since taking off one digit at a time is quadratic."""
    if _count(sizes) > 2**63:
        left, right = sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :]
        high = numerals // (base := _count(right))
        return np.hstack([_digits(high, left), _digits(numerals - high * base, right)])
    digits, rest = np.empty((len(numerals), len(sizes)), np.uint8), numerals.astype(np.int64)
    for locus in reversed(range(len(sizes))):
        above = rest // sizes[locus]
        digits[:, locus] = rest - above * sizes[locus]
        rest = above
    return digits


def _numerals(digits: Digits, sizes: tuple[int, ...]) -> np.ndarray:
    if _count(sizes) > 2**63:
        half = len(sizes) // 2
        high, low = (
            _numerals(digits[:, :half], sizes[:half]),
            _numerals(digits[:, half:], sizes[half:]),
        )
        return high.astype(object) * _count(sizes[half:]) + low.astype(object)
    numerals = np.zeros(len(digits), np.int64)
    for locus, size in enumerate(sizes):
        numerals = numerals * size + digits[:, locus]
    return numerals


class Strings:
    """All strings over given alphabets. An index is the numeral, leftmost locus most significant.

    `n` is the number of strings, `length` the number of loci, and `cardinality` and `alphabets`
    hold each locus's number of symbols and the symbols themselves.
    """

    def __init__(
        self, cardinality: tuple[int, ...], alphabets: Sequence[Sequence[str]] | None = None
    ) -> None:
        self.cardinality = cardinality
        self.length = len(cardinality)
        self.n: int = _count(cardinality)
        if alphabets is None:
            defaults = {size: _default_alphabet(size) for size in set(cardinality)}
            self.alphabets = tuple(map(defaults.__getitem__, cardinality))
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

    def index(self, text: Element) -> int:
        """The index of a string given as text, or the checked index itself."""
        if not isinstance(text, str):
            return whole(text, "an element's index", 0, self.n - 1)
        symbols = text.split(self._separator) if self._separator else text
        if len(symbols) != self.length:
            raise ValueError(f"{text!r} has {len(symbols)} loci, but strings have {self.length}")
        for locus, (symbol, alphabet) in enumerate(zip(symbols, self.alphabets, strict=True)):
            if symbol not in alphabet or (isinstance(alphabet, str) and len(symbol) != 1):
                raise ValueError(
                    f"{text!r} has {symbol!r} at locus {locus}, where the alphabet is "
                    + ", ".join(alphabet)
                )
        digits = [a.index(s) for s, a in zip(symbols, self.alphabets, strict=True)]
        return int(self.indices(digits))

    def genotype(self, i: Element) -> str:
        """The text of the string with index i."""
        digits = self.digits(self.index(i)).tolist()
        return self._separator.join(a[d] for a, d in zip(self.alphabets, digits, strict=True))

    def digits(self, indices: ArrayLike) -> Digits:
        """The digits of each index, on a new last axis."""
        wide = self._index_type is object and not isinstance(indices, np.ndarray)
        rest = as_array(indices, "indices", object if wide else None)
        require_memory(rest.size * (2 * self.length + 64), "their digits", "take fewer indices")
        if rest.size:
            for i in (rest.min(), rest.max()) if rest.dtype.kind in "iu" else rest.flat:
                whole(i, "an element's index", 0, self.n - 1)
        rest = rest.astype(self._index_type)
        shape, rest = (*rest.shape, self.length), rest.ravel()
        if self.is_binary and rest.dtype == object:
            width = (self.length + 7) // 8
            octets = np.frombuffer(b"".join(int(i).to_bytes(width) for i in rest), np.uint8)
            return np.unpackbits(octets.reshape(-1, width), axis=1)[:, -self.length :].reshape(
                shape
            )
        return _digits(rest, self.cardinality).reshape(shape)

    def indices(self, digits: ArrayLike) -> np.ndarray:
        """The index of each row of digits: int64, or Python integers when n passes 2^63."""
        digits = self._checked_digits(digits)
        shape, rows = digits.shape[:-1], digits.reshape(-1, self.length)
        if self.is_binary and self._index_type is object:
            spare = -self.length % 8
            numerals = [int.from_bytes(row.tobytes()) >> spare for row in np.packbits(rows, axis=1)]
            return np.array(numerals, dtype=object).reshape(shape)
        return _numerals(rows, self.cardinality).reshape(shape)

    def _checked_digits(self, digits: ArrayLike) -> Digits:
        given = as_array(digits, "digits")
        if given.shape[-1:] != (self.length,) or given.dtype.kind not in "biuf":
            raise ValueError(
                f"digits must be rows of {self.length:,} whole numbers, not an array of "
                f"{given.dtype} with shape {given.shape}"
            )
        if given.dtype != np.uint8 or given.max(initial=0) >= self._smallest_alphabet:
            valid = (given >= 0) & (given < np.array(self.cardinality, np.int16))
            if given.dtype.kind == "f":
                valid &= given == np.rint(given)
            if not valid.all():
                locus = (first := int(valid.argmin())) % self.length
                raise ValueError(
                    f"the digits of locus {locus} are 0 to {self.cardinality[locus] - 1}, "
                    f"not {given.flat[first]}"
                )
        return given.astype(np.uint8, copy=False)

    @cached_property
    def _smallest_alphabet(self) -> int:
        return min(self.cardinality)

    @property
    def _index_type(self) -> type:
        return np.int64 if self.n <= 2**63 else object
