"""Mixed-radix numerals: the index of a string is Σ digit_k · ∏_{j > k} size_j.

Indices are int64 up to 2^63 strings, and Python integers beyond. Those are split in halves until
the parts fit, since taking off one digit at a time is quadratic.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._util.checks import as_array, whole
from rhs_fast._util.interrupts import in_parts, row_slices
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Digits

_MOST_IN_INT64 = 2**63
_SHORT = 128  # loci


def string_count(sizes: tuple[int, ...]) -> int:
    """The product of the sizes, in time that is not quadratic."""
    return math.prod(size ** sizes.count(size) for size in set(sizes))


def checked_digits(digits: ArrayLike, largest: Digits) -> Digits:
    """Digits on the last axis as C-ordered bytes, each at most its locus's entry of `largest`."""
    given, length = as_array(digits, "digits"), len(largest)
    if given.dtype.kind not in "biuf" or given.shape[-1:] != (length,):
        raise ValueError(
            f"digits must be rows of {length:,} whole numbers, not an array of "
            f"{given.dtype} with shape {given.shape}"
        )
    if not given.flags.c_contiguous or given.dtype != np.uint8:
        size = given.size + (0 if given.flags.c_contiguous else given.nbytes)
        require_memory(size, "a copy of the digits", "give fewer rows")
    rows = given.reshape(-1, length)
    with np.errstate(invalid="ignore"):
        narrow = np.ascontiguousarray(rows, np.uint8)
    for part in row_slices(len(rows), length):
        wrong = narrow[part] > largest
        if rows.dtype != np.uint8:
            wrong |= narrow[part] != rows[part]
        if wrong.any():
            row, locus = divmod(int(wrong.argmax()), length)
            raise ValueError(
                f"the digits of locus {locus} are 0 to {largest[locus]}, "
                f"not {rows[part][row, locus]}"
            )
    return narrow.reshape(given.shape)


def checked_indices(given: np.ndarray, n: int) -> np.ndarray:
    """A vector of indices below n. Anything but an array of integers becomes Python integers."""
    if given.dtype.kind not in "iu":
        return np.array([whole(i, "an element's index", 0, n - 1) for i in given], object)
    for extreme in (given.min(), given.max()) if given.size else ():
        whole(extreme, "an element's index", 0, n - 1)
    return given


def index_of(digits: bytearray, sizes: tuple[int, ...]) -> int:
    """The index of one string, by Horner's rule while that is quicker than splitting."""
    if len(sizes) > _SHORT:
        return int(to_indices(np.frombuffer(digits, np.uint8)[None], sizes)[0])
    index = 0
    for digit, size in zip(digits, sizes, strict=True):
        index = index * size + digit
    return index


def digits_of(index: int, sizes: tuple[int, ...]) -> list[int]:
    """The inverse of `index_of`."""
    if len(sizes) > _SHORT:
        return to_digits(np.array([index], object), sizes)[0].tolist()
    digits = []
    for size in reversed(sizes):
        index, digit = divmod(index, size)
        digits.append(digit)
    return digits[::-1]


def to_indices(rows: Digits, sizes: tuple[int, ...]) -> np.ndarray:
    """The index of each row of checked digits."""
    if string_count(sizes) <= _MOST_IN_INT64:
        strides = np.cumprod((1, *sizes[:0:-1]), dtype=np.uint64)[::-1]
        parts = [np.einsum("ij,j", part, strides) for part in in_parts(rows)]
        return np.concatenate([np.empty(0, np.uint64), *parts]).view(np.int64)
    if sizes.count(2) == len(sizes):
        spare = -len(sizes) % 8
        return np.array([int.from_bytes(row) >> spare for row in np.packbits(rows, 1)], object)
    half = len(sizes) // 2
    high, low = to_indices(rows[:, :half], sizes[:half]), to_indices(rows[:, half:], sizes[half:])
    return high.astype(object) * string_count(sizes[half:]) + low.astype(object)


def to_digits(indices: np.ndarray, sizes: tuple[int, ...]) -> Digits:
    """A row of digits for each of a vector of checked indices."""
    length, is_short = len(sizes), string_count(sizes) <= _MOST_IN_INT64
    if sizes.count(2) == length:
        width = (length + 7) // 8
        if is_short:
            octets = (indices.astype(np.uint64) << 64 - length).astype(">u8").view(np.uint8)
            return np.unpackbits(octets.reshape(-1, 8), axis=1, count=length)
        packed = b"".join((i << -length % 8).to_bytes(width) for i in indices)
        return np.unpackbits(np.frombuffer(packed, np.uint8).reshape(-1, width), 1, length)
    if not is_short:
        left, right = sizes[: length // 2], sizes[length // 2 :]
        high = indices // (base := string_count(right))
        return np.hstack([to_digits(high, left), to_digits(indices - high * base, right)])
    digits = np.empty((len(indices), length), np.uint8)
    for part in row_slices(len(indices), length):
        rest = indices[part].astype(np.int64)
        for locus in reversed(range(length)):
            high = rest // sizes[locus]
            digits[part, locus], rest = rest - high * sizes[locus], high
    return digits
