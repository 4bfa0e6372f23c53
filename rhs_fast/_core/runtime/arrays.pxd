cimport numpy as cnp


cdef inline cnp.ndarray plain(object values, int kind):
    """A C-ordered array of that type, copied only if need be.

    Unlike `np.ascontiguousarray`'s, it is also aligned, as every kernel assumes.
    """
    return cnp.PyArray_FROM_OTF(values, kind, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)
