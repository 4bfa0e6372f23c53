"""Extended-range floats: non-negative numbers m·2^e, with a double's precision and any exponent.

`ExtendedFloat` is an array of them, with the operations that need no subtraction. They are the
arithmetic of every chain whose probabilities pass below 1e-308.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, M_LN2, frexp, ldexp

from rhs_fast._core.runtime.vectors cimport doubles
from rhs_fast._core.runtime.extended cimport RHS_ZERO, add, exactly_two_to, power_of_two, tidy
from rhs_fast._core.runtime.extended cimport ExtendedFloat as Number

from rhs_fast._core.chains.elimination import multiply, multiply_vector

cnp.import_array()


cdef enum:
    AXES = 3  # at most

cdef enum Operation:
    NORMALIZE
    ADD
    MULTIPLY
    DIVIDE
    GREATER

# An array of doubles, stretched over AXES axes.
ctypedef struct Operand:
    const char* data
    cnp.npy_intp strides[AXES]


cdef class ExtendedFloat:
    """An array of `mantissa`·2^`exponent`. Mantissas lie in [1/2, 1), but zero is (0, -2^48)."""

    cdef readonly cnp.ndarray mantissa, exponent
    __array_ufunc__ = None  # an ndarray on the left defers to these operators

    def __init__(self, mantissa, exponent):
        self.mantissa, self.exponent = as_doubles(mantissa), as_doubles(exponent)

    def __reduce__(self):
        return ExtendedFloat, (self.mantissa, self.exponent)

    @staticmethod
    def of(values, exponent=None):
        """values·2^exponent. An ExtendedFloat is returned as it is."""
        return as_extended(values, NO_SHIFT if exponent is None else as_doubles(exponent))

    @staticmethod
    def exp(logs):
        """The numbers with these natural logarithms."""
        logs = as_doubles(logs)
        exponent = np.floor(np.maximum(logs / M_LN2, RHS_ZERO / 4))
        return as_extended(np.exp(logs - exponent * M_LN2), as_doubles(exponent))

    @staticmethod
    def zeros(shape):
        """An array of zeros."""
        cdef cnp.ndarray mantissa = np.zeros(shape), exponent = empty_like(mantissa)
        cdef double* e = doubles(exponent)
        cdef Py_ssize_t size = cnp.PyArray_SIZE(exponent), i
        with nogil:
            for i in range(size):
                e[i] = RHS_ZERO
        return pair(mantissa, exponent)

    @property
    def shape(self):
        return (<object>self.mantissa).shape

    def __len__(self):
        return len(self.mantissa)

    def __getitem__(self, index):
        return pair(as_doubles(self.mantissa[index]), as_doubles(self.exponent[index]))

    def __setitem__(self, index, values):
        cdef ExtendedFloat given = as_extended(values, NO_SHIFT)
        self.mantissa[index], self.exponent[index] = given.mantissa, given.exponent

    def copy(self):
        """A contiguous copy."""
        return pair(cnp.PyArray_Copy(self.mantissa), cnp.PyArray_Copy(self.exponent))

    def reshape(self, *shape):
        return pair(self.mantissa.reshape(shape), self.exponent.reshape(shape))

    def __add__(self, other):
        return combine(ADD, self, as_extended(other, NO_SHIFT))

    def __radd__(self, other):
        return combine(ADD, self, as_extended(other, NO_SHIFT))

    def __mul__(self, other):
        return combine(MULTIPLY, self, as_extended(other, NO_SHIFT))

    def __rmul__(self, other):
        return combine(MULTIPLY, self, as_extended(other, NO_SHIFT))

    def __truediv__(self, other):
        """0 / 0 is 0, and anything else over 0 is larger than any true number."""
        return combine(DIVIDE, self, as_extended(other, NO_SHIFT))

    def __matmul__(self, other):
        return product(self, other)

    def __rmatmul__(self, other):
        return product(other, self)

    def __gt__(self, other):
        return combine(GREATER, self, as_extended(other, NO_SHIFT)).mantissa > 0

    def sum(self, axis=None):
        cdef ExtendedFloat x
        cdef Number total
        cdef Py_ssize_t size = cnp.PyArray_SIZE(self.mantissa)
        if axis is not None:
            top = self.exponent.max(axis=axis, keepdims=True, initial=RHS_ZERO)
            return ExtendedFloat.of(self._over(top).sum(axis=axis), top.squeeze(axis))
        x = packed(self)
        total = pairwise_sum(doubles(x.mantissa), doubles(x.exponent), size)
        x = pair(empty_like(NO_SHIFT), empty_like(NO_SHIFT))
        doubles(x.mantissa)[0], doubles(x.exponent)[0] = total.m, total.e
        return x

    def sum_by(self, labels, count):
        """The sum of the entries with each of the labels 0, ..., count - 1."""
        top = np.full(count, RHS_ZERO)
        np.maximum.at(top, labels, self.exponent)
        return ExtendedFloat.of(np.bincount(labels, self._over(top[labels]), count), top)

    def sqrt(self):
        half = np.floor(self.exponent / 2)
        return ExtendedFloat.of(np.sqrt(self._over(2 * half)), half)

    def floats(self):
        """The nearest doubles: 0 or inf beyond their range."""
        cdef ExtendedFloat x = packed(self)
        cdef cnp.ndarray result = empty_like(x.mantissa)
        cdef const double* m = doubles(x.mantissa)
        cdef const double* e = doubles(x.exponent)
        cdef double* out = doubles(result)
        cdef Py_ssize_t i
        for i in range(cnp.PyArray_SIZE(result)):
            if -1000 < e[i] < 1000:
                out[i] = m[i] * exactly_two_to(e[i])
            else:
                out[i] = ldexp(m[i], <int>min(e[i], 1100)) if e[i] > -1100 else 0
        return result if result.ndim else result[()]

    def log(self):
        """The natural logarithms."""
        cdef ExtendedFloat x = packed(self)
        cdef cnp.ndarray result = empty_like(x.mantissa)
        cdef const double* m = doubles(x.mantissa)
        cdef const double* e = doubles(x.exponent)
        cdef double* out = doubles(result)
        cdef Py_ssize_t size = cnp.PyArray_SIZE(result), i
        for i in range(size):
            out[i] = 2 * m[i] if m[i] else 1
        np.log(result, result)
        for i in range(size):
            out[i] = out[i] + (e[i] - 1) * M_LN2 if m[i] else -INFINITY
        return result if result.ndim else result[()]

    def __float__(self):
        return float(self.floats())

    cdef _over(self, exponent):
        return ExtendedFloat(self.mantissa, self.exponent - exponent).floats()


def product(a, b, int workers=1):
    """a @ b for non-negative vectors and matrices. It is extended if either of them is."""
    cdef bint extended = isinstance(a, ExtendedFloat) or isinstance(b, ExtendedFloat)
    cdef bint on_left = len(a.shape) == 1
    if not on_left and len(b.shape) == 2:
        out = (ExtendedFloat.zeros if extended else np.zeros)((a.shape[0], b.shape[1]))
        a, b = (ExtendedFloat.of(a), ExtendedFloat.of(b)) if extended else (a, b)
        multiply(out, packed(a), packed(b), workers)
        return out
    if not extended:
        return a @ b
    if on_left and len(b.shape) == 1:
        return (a * b).sum()
    vector, matrix = (a, b) if on_left else (b, a)
    out = ExtendedFloat.zeros(matrix.shape[on_left])
    multiply_vector(out, packed(matrix), packed(ExtendedFloat.of(vector)), on_left)
    return out


cdef cnp.ndarray NO_SHIFT = np.zeros(())


cdef cnp.ndarray as_doubles(object x):
    if type(x) is cnp.ndarray and cnp.PyArray_TYPE(x) == cnp.NPY_DOUBLE:
        if cnp.PyArray_ISBEHAVED_RO(x):
            return x
    return cnp.PyArray_FROM_OTF(x, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_ALIGNED | cnp.NPY_ARRAY_FORCECAST
                                | cnp.NPY_ARRAY_ENSUREARRAY)


cdef inline cnp.ndarray empty_like(cnp.ndarray a):
    return cnp.PyArray_EMPTY(a.ndim, a.shape, cnp.NPY_DOUBLE, 0)


cdef inline ExtendedFloat pair(cnp.ndarray mantissa, cnp.ndarray exponent):
    cdef ExtendedFloat x = ExtendedFloat.__new__(ExtendedFloat)
    x.mantissa, x.exponent = mantissa, exponent
    return x


cdef object packed(object x):
    """Numbers of either kind, in contiguous memory."""
    if isinstance(x, ExtendedFloat):
        return pair(cnp.PyArray_GETCONTIGUOUS((<ExtendedFloat>x).mantissa),
                    cnp.PyArray_GETCONTIGUOUS((<ExtendedFloat>x).exponent))
    return cnp.PyArray_GETCONTIGUOUS(as_doubles(x))


cdef ExtendedFloat as_extended(object values, cnp.ndarray exponent):
    if isinstance(values, ExtendedFloat):
        return values
    cdef ExtendedFloat raw = pair(as_doubles(values), exponent)
    return combine(NORMALIZE, raw, raw)


cdef Operand stretched(cnp.ndarray a, cnp.npy_intp* shape) except *:
    """By NumPy's rules for broadcasting. The shape grows to hold the array's own."""
    cdef Operand operand = Operand(<const char*>cnp.PyArray_DATA(a), [0, 0, 0])
    cdef int axis, place
    for axis in range(a.ndim):
        place = AXES - a.ndim + axis
        if place < 0 or (a.shape[axis] not in (1, shape[place]) and shape[place] != 1):
            raise ValueError("the shapes of these extended arrays do not match")
        if a.shape[axis] != 1:
            shape[place], operand.strides[place] = a.shape[axis], a.strides[axis]
    return operand


cdef inline double entry(Operand a, Py_ssize_t i, Py_ssize_t j, Py_ssize_t k) noexcept nogil:
    return (<const double*>(a.data + i * a.strides[0] + j * a.strides[1] + k * a.strides[2]))[0]


cdef ExtendedFloat combine(Operation operation, ExtendedFloat a, ExtendedFloat b):
    cdef cnp.npy_intp[AXES] shape = [1, 1, 1]
    cdef Operand am = stretched(a.mantissa, shape), ae = stretched(a.exponent, shape)
    cdef Operand bm = stretched(b.mantissa, shape), be = stretched(b.exponent, shape)
    cdef int axes = max(a.mantissa.ndim, a.exponent.ndim, b.mantissa.ndim)
    cdef cnp.ndarray mantissa = cnp.PyArray_EMPTY(axes, &shape[AXES - axes], cnp.NPY_DOUBLE, 0)
    cdef ExtendedFloat result = pair(mantissa, empty_like(mantissa))
    cdef double* m = doubles(mantissa)
    cdef double* e = doubles(result.exponent)
    cdef Py_ssize_t i, j, k
    cdef Number x
    with nogil:
        for i in range(shape[0]):
            for j in range(shape[1]):
                for k in range(shape[2]):
                    x = combined(operation, Number(entry(am, i, j, k), entry(ae, i, j, k)),
                                 Number(entry(bm, i, j, k), entry(be, i, j, k)))
                    m[k], e[k] = x.m, x.e
                m, e = m + shape[2], e + shape[2]
    return result


cdef inline Number combined(Operation operation, Number a, Number b) noexcept nogil:
    cdef int shift
    if operation == NORMALIZE:
        if a.m and not 2.3e-308 < a.m < INFINITY:
            a.m = frexp(a.m, &shift)
            return Number(a.m, a.e + shift)
    elif operation == ADD:
        a = add(a, b)
    elif operation == MULTIPLY:
        a = Number(a.m * b.m, a.e + b.e)
    elif operation == DIVIDE:
        a = Number(a.m / max(b.m, 0.5), a.e - b.e)
    else:
        return Number(a.m > b.m if a.e == b.e else a.e > b.e, 0)
    return tidy(a.m, a.e)


cdef Number pairwise_sum(const double* m, const double* e, Py_ssize_t size) noexcept nogil:
    cdef Number total = Number(0, RHS_ZERO)
    cdef Py_ssize_t half = size // 2, i
    if size > 32:
        total = add(pairwise_sum(m, e, half), pairwise_sum(m + half, e + half, size - half))
        return tidy(total.m, total.e)
    for i in range(size):
        total.e = max(total.e, e[i])
    for i in range(size):
        total.m += m[i] * power_of_two(e[i] - total.e)
    return tidy(total.m, total.e)
