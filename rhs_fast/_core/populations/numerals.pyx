"""Numerals in a mixed radix: between a string's index, its digits and its text.

Indices are int64 up to 2^63 strings, and Python integers beyond. Those are halved until the parts
fit, since taking off one digit at a time is quadratic.
"""

import math
from functools import lru_cache

import numpy as np

from rhs_fast._util.checks import as_array, whole
from rhs_fast._util.memory import ALWAYS_FITS, require_memory

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_4BYTE_KIND, PyUnicode_FromKindAndData, PyUnicode_FromObject
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

cnp.import_array()

ctypedef fused Digit:
    uint8_t
    int64_t

cdef enum:
    ABREAST = 4  # rows that are summed side by side, to share the look-up of each locus
    LARGEST_GROUP = 1024  # strings over a group of loci
    PART = 1 << 22  # digits between looks for Ctrl-C

cdef double always_fits = ALWAYS_FITS


cdef struct Group:  # up to 8 neighbouring loci, whose digits are looked up as one word
    Py_ssize_t first
    uint64_t stride
    int shift  # the stride's logarithm to base 2, or -1 if that is not whole
    const uint64_t *words


def count(tuple sizes):
    """The product of the sizes, in time that is not quadratic."""
    if len(sizes) <= 64:
        return math.prod(sizes)
    return math.prod([size ** sizes.count(size) for size in set(sizes)])


@lru_cache(256)
def _words(tuple sizes):
    """The digits of every string over up to 8 loci, padded to 8 bytes."""
    digits = np.zeros((count(sizes), 8), np.uint8)
    digits[:, :len(sizes)] = np.indices(sizes).reshape(len(sizes), -1).T
    return digits


cdef inline cnp.ndarray as_plain(object values, str name):
    return values if type(values) is cnp.ndarray else as_array(values, name)


cdef inline cnp.ndarray as_type(cnp.ndarray array, int kind, int flags):
    return cnp.PyArray_FROM_OTF(array, kind, flags | cnp.NPY_ARRAY_FORCECAST)


cdef inline Py_ssize_t position(str alphabet, Py_UCS4 letter) noexcept:
    cdef Py_ssize_t digit
    for digit in range(len(alphabet)):
        if alphabet[digit] == letter:
            return digit
    return -1


cdef bint sum_rows(
    const Digit *digits, Py_ssize_t rows, Py_ssize_t row_step, Py_ssize_t length, Py_ssize_t step,
    const uint8_t *largest, const uint64_t *strides, uint64_t *out
) noexcept nogil:
    """Each row's numeral. False if a digit is out of range."""
    cdef const Digit *row[ABREAST]
    cdef uint64_t[ABREAST] total
    cdef uint64_t digit
    cdef Py_ssize_t i = 0, j, locus
    while i < rows:
        for j in range(ABREAST):
            row[j], total[j] = digits + min(i + j, rows - 1) * row_step, 0
        for locus in range(length):
            for j in range(ABREAST):
                digit = row[j][locus * step]
                if digit > largest[locus]:
                    return False
                total[j] += digit * strides[locus]
        for j in range(ABREAST):
            out[min(i + j, rows - 1)] = total[j]
        i += ABREAST
    return True


cdef uint64_t narrow(const int64_t *wide, uint8_t *out, Py_ssize_t size) noexcept nogil:
    """Copy to bytes, and return every bit that any entry had."""
    cdef uint64_t bits = 0
    cdef Py_ssize_t i
    for i in range(size):
        bits |= wide[i]
        out[i] = wide[i]
    return bits


cdef bint within(
    const uint8_t *digits, Py_ssize_t size, const uint8_t *largest, Py_ssize_t period
) noexcept nogil:
    """Whether no digit exceeds its entry of `largest`, which is repeated as often as needed."""
    cdef uint8_t beyond = 0
    cdef Py_ssize_t i, start = 0
    while start < size:
        for i in range(min(period, size - start)):
            beyond |= digits[start + i] > largest[i]
        start += period
    return not beyond


@cython.final
cdef class Numerals:
    """The numerals of strings whose loci have the given numbers of symbols."""

    cdef tuple sizes
    cdef object n
    cdef Py_ssize_t length, group_count
    cdef bint is_short, is_binary
    cdef bytes largest  # each locus's last digit, repeated so that a check runs in long vectors
    cdef uint64_t last
    cdef cnp.ndarray strides, groups
    cdef list words  # what the groups point to

    def __init__(self, tuple sizes):
        self.sizes, self.length, self.n = sizes, len(sizes), count(sizes)
        self.is_short, self.is_binary = self.n <= 2**63, sizes.count(2) == self.length
        self.largest = bytes([size - 1 for size in sizes]) * (1 + 512 // self.length)
        if self.is_short:
            self.strides = np.cumprod((1, *sizes[:0:-1]), dtype=np.uint64)[::-1].copy()
            self.last = self.n - 1
            self.make_groups()

    def __reduce__(self):
        return numerals_of, (self.sizes,)

    cdef make_groups(self):
        cdef Py_ssize_t first = 0, stop
        cdef Group *group
        self.groups, self.words = np.empty((self.length, sizeof(Group)), np.uint8), []
        while first < self.length:
            stop = min(first + 8, self.length)
            while count(self.sizes[first:stop]) > LARGEST_GROUP:
                stop -= 1
            stride = int(self.strides[stop - 1])
            self.words.append(_words(self.sizes[first:stop]))
            group = <Group *>self.groups.data + self.group_count
            group.first, group.stride = first, stride
            group.shift = stride.bit_length() - 1 if stride.bit_count() == 1 else -1
            group.words = <uint64_t *>cnp.PyArray_DATA(self.words[self.group_count])
            first, self.group_count = stop, self.group_count + 1

    cdef tuple halves(self):
        cdef Py_ssize_t half = self.length // 2
        return numerals_of(self.sizes[:half]), numerals_of(self.sizes[half:])

    # Digits as the user gives them

    cdef cnp.ndarray whole_digits(self, cnp.ndarray given):
        """The same as uint8 or int64, not yet checked for range. A fraction becomes -1."""
        cdef int axes = cnp.PyArray_NDIM(given), kind = cnp.PyArray_TYPE(given)
        cdef bint is_real = cnp.PyTypeNum_ISNUMBER(kind) and not cnp.PyTypeNum_ISCOMPLEX(kind)
        if not is_real or not axes or cnp.PyArray_DIM(given, axes - 1) != self.length:
            raise ValueError(
                f"digits must be rows of {self.length:,} whole numbers, not an array of "
                f"{given.dtype} with shape {np.shape(given)}"
            )
        if 10.0 * cnp.PyArray_SIZE(given) > always_fits and not given.flags.forc:  # a view is free
            require_memory(given.nbytes + given.size, "a copy of the digits", "give fewer rows")
        if kind == cnp.NPY_UINT8:
            return given
        if kind == cnp.NPY_BOOL:
            return given.view(np.uint8)
        if cnp.PyTypeNum_ISFLOAT(kind):
            with np.errstate(invalid="ignore"):
                rounded = given.astype(np.uint8)
            same = rounded == given
            return rounded if same.all() else np.where(same, rounded, np.int64(-1))
        return as_type(given, cnp.NPY_INT64, cnp.NPY_ARRAY_ALIGNED)

    cdef refuse(self, given):
        valid = (given >= 0) & (given < np.array(self.sizes, np.int16)) & (given == np.rint(given))
        locus = (first := int(valid.argmin())) % self.length
        raise ValueError(
            f"the digits of locus {locus} are 0 to {self.sizes[locus] - 1}, not {given.flat[first]}"
        )

    cpdef cnp.ndarray checked(self, digits):
        """Digits on the last axis as C-ordered bytes, each within its locus's alphabet."""
        cdef cnp.ndarray given = as_plain(digits, "digits"), wide = self.whole_digits(given), rows
        cdef Py_ssize_t size = cnp.PyArray_SIZE(wide)
        cdef uint64_t bits = 0
        rows = wide = cnp.PyArray_GETCONTIGUOUS(wide)
        if cnp.PyArray_TYPE(wide) != cnp.NPY_UINT8:
            rows = cnp.PyArray_EMPTY(wide.ndim, wide.shape, cnp.NPY_UINT8, 0)
            bits = narrow(<int64_t *>wide.data, <uint8_t *>rows.data, size)
        if bits > 255 or not within(<uint8_t *>rows.data, size, self.largest, len(self.largest)):
            self.refuse(given)
        return rows

    # Digits to indices

    cpdef cnp.ndarray indices(self, digits):
        """The index of each row of digits."""
        if not self.is_short:
            return self.long_indices(self.checked(digits))
        cdef cnp.ndarray given = as_plain(digits, "digits"), rows = self.whole_digits(given)
        cdef cnp.ndarray indices = cnp.PyArray_EMPTY(rows.ndim - 1, rows.shape, cnp.NPY_INT64, 0)
        if rows.ndim != 2:
            rows = rows.reshape(-1, self.length)
        cdef const uint8_t *largest = self.largest
        cdef const uint64_t *strides = <uint64_t *>self.strides.data
        cdef uint64_t *out = <uint64_t *>indices.data
        cdef Py_ssize_t width = cnp.PyArray_ITEMSIZE(rows), m = rows.shape[0], length = self.length
        cdef Py_ssize_t down = rows.strides[0] // width, along = rows.strides[1] // width
        cdef bint valid
        cdef const char *at = rows.data
        with nogil:
            if width == 1:
                valid = sum_rows(<uint8_t *>at, m, down, length, along, largest, strides, out)
            else:
                valid = sum_rows(<int64_t *>at, m, down, length, along, largest, strides, out)
        if not valid:
            self.refuse(given)
        return indices

    cdef cnp.ndarray long_indices(self, digits):
        cdef Numerals left, right
        rows = digits.reshape(-1, self.length)
        if self.is_binary:
            spare = (8 - self.length % 8) % 8
            octets = np.packbits(rows, axis=1)
            numerals = np.array([int.from_bytes(row) >> spare for row in octets], object)
        else:
            left, right = self.halves()
            high, low = left.indices(rows[:, :left.length]), right.indices(rows[:, left.length:])
            numerals = high.astype(object) * right.n + low.astype(object)
        return numerals.reshape(digits.shape[:digits.ndim - 1])

    # Indices to digits

    cdef bint spread(self, const int64_t *indices, Py_ssize_t m, uint8_t *out) noexcept nogil:
        """Each index's digits, and up to 7 bytes of padding. False if one is out of range."""
        cdef const Group *groups = <Group *>self.groups.data
        cdef Py_ssize_t i, j, length = self.length, group_count = self.group_count
        cdef uint64_t rest, part, last = self.last
        for i in range(m):
            rest = indices[i]
            if rest > last:
                return False
            for j in range(group_count):
                if groups[j].shift >= 0:
                    part, rest = rest >> groups[j].shift, rest & (groups[j].stride - 1)
                else:
                    part, rest = rest // groups[j].stride, rest % groups[j].stride
                memcpy(out + groups[j].first, groups[j].words + part, 8)
            out += length
        return True

    cpdef cnp.ndarray digits(self, indices):
        """The digits of each index, on a new last axis."""
        if not self.is_short and not isinstance(indices, np.ndarray):
            indices = as_array(indices, "indices", object)
        cdef cnp.ndarray given = as_plain(indices, "indices"), plain, digits
        cdef Py_ssize_t m = cnp.PyArray_SIZE(given), done = 0, rows
        cdef uint8_t *out
        cdef bint valid
        if m * (2.0 * self.length + 64) > always_fits:
            require_memory(m * (2.0 * self.length + 64), "their digits", "take fewer indices")
        if not self.is_short:
            return self.long_digits(self.listed(given)).reshape(*np.shape(given), self.length)
        if given.ndim != 1:
            return self.digits(given.ravel()).reshape(*np.shape(given), self.length)
        indices = given if cnp.PyArray_ISINTEGER(given) else self.listed(given)
        plain = as_type(indices, cnp.NPY_INT64, cnp.NPY_ARRAY_CARRAY_RO)
        digits = cnp.PyArray_EMPTY(2, [m + 7, self.length], cnp.NPY_UINT8, 0)
        while done < m:
            rows = min(m - done, 1 + PART // self.length)
            with nogil:
                out = <uint8_t *>digits.data + done * self.length
                valid = self.spread(<int64_t *>plain.data + done, rows, out)
            if not valid:
                self.listed(np.array([given.min(), given.max()]))  # raises, and names the index
            done += rows
            PyErr_CheckSignals()
        return digits[:m]

    cdef cnp.ndarray listed(self, indices):
        """A vector of the indices as Python integers, each checked."""
        last = self.n - 1
        return np.array([whole(i, "an element's index", 0, last) for i in indices.flat], object)

    cdef cnp.ndarray long_digits(self, numerals):
        cdef Numerals left, right
        if self.is_short:
            return self.digits(numerals.astype(np.int64))
        if self.is_binary:
            width = (self.length + 7) // 8
            octets = np.frombuffer(b"".join([i.to_bytes(width) for i in numerals]), np.uint8)
            return np.unpackbits(octets).reshape(-1, 8 * width)[:, 8 * width - self.length:].copy()
        left, right = self.halves()
        high = numerals // right.n
        return np.hstack([left.long_digits(high), right.long_digits(numerals - high * right.n)])

    # Text, where each alphabet is a str

    def index(self, text, tuple alphabets):
        """The index that the text spells, or None if it spells none."""
        cdef str letters = PyUnicode_FromObject(text)
        if len(letters) != self.length:
            return None
        cdef cnp.ndarray digits = cnp.PyArray_EMPTY(1, [self.length], cnp.NPY_UINT8, 0)
        cdef Py_ssize_t locus, digit
        cdef uint64_t total = 0
        for locus in range(self.length):
            digits.data[locus] = digit = position(<str?>alphabets[locus], letters[locus])
            if digit < 0:
                return None
            total = total * len(<str>alphabets[locus]) + digit
        return total if self.is_short else self.long_indices(digits).item()

    def text(self, index, tuple alphabets):
        """The text of an index that has been checked."""
        cdef cnp.ndarray digits, letters = cnp.PyArray_EMPTY(1, [self.length], cnp.NPY_UINT32, 0)
        cdef Py_UCS4 *out = <Py_UCS4 *>letters.data
        cdef int64_t short_index
        cdef Py_ssize_t locus
        if self.is_short:
            digits = cnp.PyArray_EMPTY(1, [self.length + 7], cnp.NPY_UINT8, 0)
            short_index = index
            self.spread(&short_index, 1, <uint8_t *>digits.data)
        else:
            digits = self.long_digits(np.array([index], object))
        for locus in range(self.length):
            out[locus] = (<str?>alphabets[locus])[<uint8_t>digits.data[locus]]
        return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, out, self.length)


_remembered = lru_cache(256)(Numerals)


def numerals_of(tuple sizes):
    """Numerals that are shared between equal spaces, unless the strings are very long."""
    return _remembered(sizes) if len(sizes) <= 4096 else Numerals(sizes)
