# distutils: sources = csrc/random/rows.c
"""The one place that decides whether an array stands for populations.

Vectors lie on the last axis. A row of whole numbers is counts. Any other row must sum to 1 within
max(1e-6, √n·eps), with the eps of its own dtype.
"""

import numpy as np

from rhs_fast._util.interrupts import in_parts
from rhs_fast._util.memory import ALWAYS_FITS, require_memory

cimport numpy as cnp
from libc.math cimport fmax, sqrt
from libc.string cimport memcpy

cnp.import_array()


cdef extern from "random/rows.h" nogil:
    ptrdiff_t rhs_check_rows(const double*, ptrdiff_t, ptrdiff_t, double, double*)
    double rhs_total(const double*, ptrdiff_t)
    double rhs_normalise(const double*, double*, ptrdiff_t)
    bint rhs_normalise_rows(double*, ptrdiff_t, ptrdiff_t)


cdef double TOLERANCE = 1e-6
cdef Py_ssize_t MOST_UNCHECKED = ALWAYS_FITS // 8


cdef inline int require_doubles(cnp.ndarray like, str what) except -1:
    if cnp.PyArray_SIZE(like) > MOST_UNCHECKED:
        require_memory(8 * like.size, what, "take fewer populations at a time")
    return 0


cdef inline bint is_plain(object x) noexcept:
    return (
        cnp.PyArray_CheckExact(x)
        and cnp.PyArray_TYPE(<cnp.ndarray>x) == cnp.NPY_DOUBLE
        and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>x)
    )


cdef cnp.ndarray as_rows(object p, Py_ssize_t n, str name, double* tolerance):
    """p as C-ordered doubles with n on the last axis (any length if n < 0), values unchecked."""
    cdef cnp.ndarray rows
    cdef double eps = 0
    if is_plain(p):
        rows = <cnp.ndarray>p
    else:
        try:
            rows = np.asarray(p)
            if rows.dtype.kind not in "biufO":
                raise TypeError(f"its entries are {rows.dtype}")
            if cnp.PyArray_TYPE(rows) == cnp.NPY_FLOAT:
                eps = 2.0**-23
            elif cnp.PyArray_TYPE(rows) == cnp.NPY_FLOAT16:
                eps = 2.0**-10
            if not is_plain(rows):
                require_doubles(rows, name)
            rows = cnp.PyArray_FROM_OTF(
                rows, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST
            )
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    if cnp.PyArray_NDIM(rows) == 0:
        raise ValueError(f"{name} must be a vector, not the single value {p!r}")
    if n >= 0 and last_axis(rows) != n:
        raise ValueError(f"{name} must have {n} entries on its last axis, not {last_axis(rows)}")
    if last_axis(rows) == 0:
        raise ValueError(f"{name} is empty")
    tolerance[0] = fmax(TOLERANCE, sqrt(last_axis(rows)) * eps)
    return rows


cdef Py_ssize_t first_bad_row(
    const double* p, Py_ssize_t rows, Py_ssize_t n, double tolerance, double* totals
) noexcept nogil:
    """-1 if every row is counts or proportions. Stores the rows' sums unless `totals` is NULL."""
    return rhs_check_rows(p, rows, n, tolerance, totals)


cdef int refuse_row(cnp.ndarray p, Py_ssize_t row, str name) except -1:
    """Raise the ValueError that says what is wrong with a row."""
    values = p.reshape(-1, last_axis(p))[row]
    if cnp.PyArray_NDIM(p) > 1:
        name = f"row {row} of {name}"
    for wrong, what in ((~np.isfinite(values), "finite"), (values < 0, "non-negative")):
        if wrong.any():
            i = wrong.argmax()
            raise ValueError(f"{name} must be {what}, but entry {i} is {values[i]}")
    if not values.any():
        raise ValueError(f"{name} is all zeros, so it is no population")
    if values.max() * 2.0**-100 * len(values) > 1:
        raise ValueError(f"{name} is too large to be counts: one entry is {values.max():.3g}")
    raise ValueError(
        f"{name} sums to {values.sum():.9g}: give proportions that sum to 1, or whole counts"
    )


cdef cnp.ndarray output_for(cnp.ndarray p, object out):
    """A plain array like p to write into: `out` itself if it is one, else a new one.

    In the second case the caller copies the result to `out`.
    """
    cdef char* source = <char*>doubles(p)
    cdef char* target
    cdef Py_ssize_t size = cnp.PyArray_NBYTES(p)
    cdef bint plain
    if out is not None:
        if not cnp.PyArray_Check(out) or cnp.PyArray_TYPE(<cnp.ndarray>out) != cnp.NPY_DOUBLE:
            raise ValueError("out must be a NumPy array of float64")
        if not cnp.PyArray_SAMESHAPE(p, <cnp.ndarray>out):
            raise ValueError(f"out must have shape {np.shape(p)}, not {np.shape(out)}")
        if not cnp.PyArray_ISWRITEABLE(<cnp.ndarray>out):
            raise ValueError("out is read-only")
        plain = is_plain(out)
        target = <char*>doubles(<cnp.ndarray>out)
        if (target < source + size and source < target + size) if plain else (
            np.shares_memory(p, out)
        ):
            raise ValueError("out overlaps the input: give it a buffer of its own")
        if plain:
            return <cnp.ndarray>out
    require_doubles(p, "the result")
    return cnp.PyArray_EMPTY(cnp.PyArray_NDIM(p), cnp.PyArray_DIMS(p), cnp.NPY_DOUBLE, 0)


cdef double total_of(const double* x, Py_ssize_t n) noexcept nogil:
    """The sum of non-negative numbers."""
    return rhs_total(x, n)


cdef double normalise(const double* x, double* out, Py_ssize_t n) noexcept nogil:
    """out = x / sum(x), in place if wanted. Returns the sum, and writes only if it is positive."""
    return rhs_normalise(x, out, n)


cdef bint normalise_rows(double* x, Py_ssize_t rows, Py_ssize_t n) noexcept nogil:
    """In place. Returns whether every row's sum was positive."""
    return rhs_normalise_rows(x, rows, n)


cdef void copy_normalised(cnp.ndarray rows, double* out) noexcept:
    """Checked rows, normalised, a block at a time while it is in cache."""
    cdef Py_ssize_t n = last_axis(rows), size = cnp.PyArray_SIZE(rows), first = 0, count
    if size == n:
        normalise(doubles(rows), out, n)
        return
    while first < size:
        count = min(size - first, (1 + 2048 // n) * n)
        memcpy(out + first, doubles(rows) + first, count * sizeof(double))
        normalise_rows(out + first, count // n, n)
        first += count


cdef cnp.ndarray checked_rows(object p, Py_ssize_t n, str name):
    cdef double tolerance
    cdef cnp.ndarray rows = as_rows(p, n, name, &tolerance)
    n = last_axis(rows)
    cdef Py_ssize_t bad = first_bad_row(
        doubles(rows), cnp.PyArray_SIZE(rows) // n, n, tolerance, NULL
    )
    if bad >= 0:
        refuse_row(rows, bad, name)
    if tolerance > TOLERANCE:  # a copy of narrower floats, which must pass again as doubles
        totals = rows.sum(axis=-1, keepdims=True)
        rows /= np.where(totals < 1.5, totals, 1)
    return rows


def as_weights(p, Py_ssize_t n=-1, str name="p"):
    """Checked rows as C-ordered float64, with counts left as counts. May be p itself."""
    return checked_rows(p, n, name)


def as_proportions(p, Py_ssize_t n=-1, str name="p"):
    """Checked rows, normalised, in a new array."""
    cdef cnp.ndarray rows = checked_rows(p, n, name)
    cdef cnp.ndarray out = output_for(rows, None)
    copy_normalised(rows, doubles(out))
    return out


def means(p, values):
    """The mean of `values`, one for each type, in each population of p."""
    rows = checked_rows(p, len(values), "p").reshape(-1, len(values))
    out = np.empty(len(rows))
    infeasible = np.flatnonzero(np.equal(values, -np.inf))
    if len(infeasible):  # 0 × -inf must be 0
        values = np.where(np.equal(values, -np.inf), 0, values)
    first = 0
    for part in in_parts(rows):  # shares, since counts times large values may overflow
        out[first : first + len(part)] = np.einsum("ij,j", as_proportions(part), values)
        if len(infeasible):
            out[first : first + len(part)][part[:, infeasible].any(axis=1)] = -np.inf
        first += len(part)
    return out.reshape(np.shape(p)[: np.ndim(p) - 1])[()]
