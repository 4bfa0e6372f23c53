# The kernels of rhs_fast, for Cython. include/rhs_fast.h describes each; compile with
# include_dirs=[rhs_fast.get_include(), numpy.get_include()].

from libc.stdint cimport int64_t, uint8_t, uint64_t
from numpy.random cimport bitgen_t


cdef extern from "rhs_fast.h":
    enum:
        RHS_API_MAJOR, RHS_API_MINOR, RHS_ALL_CORES

    ctypedef enum rhs_status:
        RHS_OK, RHS_BAD_HANDLE, RHS_NULL_POINTER, RHS_BAD_SIZE, RHS_SMALL_SCRATCH, RHS_OVERLAP
        RHS_BAD_POPULATION, RHS_BAD_COUNTS, RHS_BAD_INDEX, RHS_TOO_MANY_STATES, RHS_UNDEFINED
        RHS_BAD_STRING, RHS_BAD_FITNESS, RHS_NO_FITNESS, RHS_FITNESS_FAILED, RHS_BAD_VERSION

    ctypedef struct rhs_heuristic
    ctypedef struct rhs_lattice
    ctypedef struct rhs_chain
    ctypedef struct rhs_breeder
    ctypedef struct rhs_algorithm

    ctypedef struct rhs_sizes:
        int64_t n, r, states, length, words, scratch

    int rhs_import() except -1
    rhs_heuristic* rhs_open_heuristic(object G, int workers) except NULL
    rhs_lattice* rhs_open_lattice(int64_t n, int64_t r) except NULL
    rhs_chain* rhs_open_chain(object G, int64_t r) except NULL
    rhs_breeder* rhs_open_breeder(object G, int64_t r, int workers) except NULL
    rhs_algorithm* rhs_open_algorithm(object algorithm, int64_t r) except NULL
    bitgen_t* rhs_bit_generator(object rng) except NULL


cdef extern from "rhs_fast.h" nogil:
    const char* rhs_status_text(int status)
    void rhs_close(void* handle)
    rhs_sizes rhs_sizes_of(const void* handle)

    rhs_status rhs_step(const rhs_heuristic* G, const double* p, double* out, int64_t n,
                        void* scratch, int64_t bytes)
    rhs_status rhs_sample(const rhs_lattice* lattice, const double* p, int64_t* counts, int64_t n,
                          bitgen_t* bits, void* scratch, int64_t bytes)
    rhs_status rhs_rank(const rhs_lattice* lattice, const int64_t* counts, int64_t n,
                        int64_t* index)
    rhs_status rhs_unrank(const rhs_lattice* lattice, int64_t index, int64_t* counts, int64_t n)
    rhs_status rhs_transition_row(const rhs_chain* chain, int64_t index, double* row,
                                  int64_t states, void* scratch, int64_t bytes)
    rhs_status rhs_pack_strings(const rhs_breeder* breeder, const uint8_t* digits,
                                uint64_t* strings, int64_t count, int64_t length)
    rhs_status rhs_unpack_strings(const rhs_breeder* breeder, const uint64_t* strings,
                                  uint8_t* digits, int64_t count, int64_t length)
    rhs_status rhs_evaluate_strings(const rhs_breeder* breeder, const uint64_t* strings,
                                    double* fitness, int64_t count, void* scratch, int64_t bytes)
    rhs_status rhs_breed_strings(const rhs_breeder* breeder, const uint64_t* parents,
                                 const double* fitness, int64_t r, uint64_t* children,
                                 int64_t count, bitgen_t* bits, void* scratch, int64_t bytes)

    rhs_status rhs_advance_counts(const rhs_algorithm* algorithm, int64_t* counts, int64_t n,
                                  bitgen_t* bits, void* scratch, int64_t bytes)
    rhs_status rhs_replace_strings(const rhs_breeder* breeder, uint64_t* strings, double* fitness,
                                   int64_t r, const uint64_t* children,
                                   const double* child_fitness, int64_t count, bitgen_t* bits,
                                   void* scratch, int64_t bytes)


cdef inline int rhs_check(rhs_status status) except -1 nogil:
    """Raise ValueError unless the status is RHS_OK. Only then does it take the GIL."""
    if status != RHS_OK:
        with gil:
            raise ValueError(rhs_status_text(status).decode("ascii"))
    return 0
