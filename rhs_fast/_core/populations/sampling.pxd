from libc.stdint cimport int64_t, uint64_t
from numpy.random cimport bitgen_t


cdef extern from "random/stream.h" nogil:
    ctypedef struct Key "rhs_key":
        uint64_t word[4]

    ctypedef struct Stream "rhs_stream":
        uint64_t state[4]

    Stream open_stream "rhs_open_stream"(const Key* key, uint64_t index)
    uint64_t random_bits "rhs_bits"(Stream* stream)
    double uniform "rhs_uniform"(Stream* stream)
    uint64_t below "rhs_below"(Stream* stream, uint64_t bound)
    bint bernoulli "rhs_bernoulli"(Stream* stream, double p)


cdef extern from "random/binomial.h" nogil:
    int64_t binomial "rhs_binomial"(Stream* stream, int64_t trials, double p)
    int64_t binomial_odds "rhs_binomial_odds"(Stream* stream, int64_t trials, double yes, double no)


cdef extern from "random/multinomial.h" nogil:
    # In doubles.
    Py_ssize_t multinomial_scratch "rhs_multinomial_scratch"(Py_ssize_t n)


# Write all n counts of r >= 0 members. The weights are not checked: they are finite and
# non-negative, with a sum between 1e-100 and 1e100.
cdef void multinomial(
    Stream* stream, const double* weights, Py_ssize_t n, int64_t r, int64_t* counts, double* scratch
) noexcept nogil

# The same for consecutive rows of counts, row i from stream i alone and from the weights at
# i * stride. Where r is large it is faster than row by row.
cdef void multinomial_apart(
    Stream* streams, const double* weights, Py_ssize_t stride, Py_ssize_t rows, Py_ssize_t n,
    int64_t r, int64_t* counts, double* scratch
) noexcept nogil

# One row from a NumPy bit generator, whose lock the caller holds. It advances by four words.
cdef void multinomial_from(
    bitgen_t* bits, const double* weights, Py_ssize_t n, int64_t r, int64_t* counts, double* scratch
) noexcept nogil

# A key from the next four words of a NumPy bit generator, whose lock the caller holds.
cdef void read_key(bitgen_t* bits, Key* key) noexcept nogil

# A key from anything that `rng=` accepts.
cdef int fill_key(object rng, Key* key) except -1
