from libc.stdint cimport uint64_t

from rhs_fast._core.populations.lattice cimport Grid
from rhs_fast.embedding cimport rhs_sizes


# The entries have their types in the header.
cdef extern from "rhs_fast.h":
    ctypedef struct rhs_api:
        int major, minor
        void* open_heuristic
        void* open_lattice
        void* open_chain
        void* open_breeder
        void* bit_generator
        void* close
        void* sizes_of
        void* step
        void* sample
        void* rank
        void* unrank
        void* transition_row
        void* pack_strings
        void* unpack_strings
        void* evaluate_strings
        void* breed_strings
        void* open_algorithm
        void* advance_counts
        void* replace_strings


cdef enum Kind:
    HEURISTIC = 1
    LATTICE
    CHAIN
    BREEDER
    ALGORITHM

cdef enum:
    LINE = 64  # bytes; scratch is moved up to the next multiple


# What each opaque handle of rhs_fast.h points at. The pointers are borrowed from its owner.
ctypedef struct Record:
    const rhs_api* api  # first, because the header reads it
    Kind kind
    int workers
    rhs_sizes sizes
    void* owner  # Handle
    void* step  # Step
    const Grid* grid  # NULL from 2^63 states on
    const double* coefficients  # the multinomial one of each state, or NULL
    void* breeder  # Breeder, which leaves the fitness to the caller
    void* evaluator  # Breeder, or NULL if only Python knows the fitness
    void* rule  # CountsRule; for a breeder StringsRule, or NULL
    const uint64_t* last_string  # packed: the last digit of every alphabet


# Set the entries that need no GIL.
cdef void list_calls(rhs_api* api) noexcept
