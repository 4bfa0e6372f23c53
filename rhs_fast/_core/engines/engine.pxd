cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t

from rhs_fast._core.runtime.parallel cimport Team
from rhs_fast._core.populations.sampling cimport Key, Stream


# The fitness of a population: NaN if its members have none.
ctypedef struct Score:
    double mean, best


# The compiled loop over some replicates of a run. A subclass knows the form of a population,
# which is one row of the state, and defines `run`, `score` and `record`.
cdef class Engine:
    cdef readonly double cost  # one generation of one replicate, in rough nanoseconds
    cdef object plan, buffers, bookkeeping
    cdef Py_ssize_t replicates
    cdef Py_ssize_t block  # replicates in one task
    cdef bint alone  # tasks run one at a time, with the team inside them
    cdef int workers
    cdef Team* team
    cdef int failure  # what stopped the team, for explain()
    cdef char* populations
    cdef Py_ssize_t population_bytes
    cdef const Key* key
    cdef Py_ssize_t first_replicate  # its number in the whole run
    cdef Stream* streams
    cdef uint64_t* restarts  # how many each replicate has had
    cdef int64_t* hit  # the generation at which each replicate stopped, or -1
    # If positive, the replicate is uniform, and has no mutant before that generation: see idle.pyx.
    # Negative if it has leapt before, and 0 if not.
    cdef int64_t* wake

    cdef const int64_t* sizes  # of each generation; NULL if all are r
    cdef int64_t r
    cdef int64_t begin, end  # the generations to form now

    # The records, by replicate and then by slot. Those that are not kept are NULL.
    cdef int64_t stride, offset
    cdef Py_ssize_t slots, width  # `width` entries of `counts` or `members` make one record
    cdef double* mean
    cdef double* best
    cdef int64_t* counts  # zero until written
    cdef int64_t* members
    cdef double* best_so_far
    cdef int64_t* evaluations
    # What each replicate would write in those two now. The peak is the best fitness times `sign`.
    cdef double* peak
    cdef double sign
    cdef int64_t* evaluated

    # Form generations begin to end - 1 of these replicates. Generation 0 is the start.
    cdef void run(self, Py_ssize_t first, Py_ssize_t count, int worker) noexcept nogil
    # Write a replicate's population, of r members, into the record with this number.
    cdef void record(self, Py_ssize_t replicate, Py_ssize_t number, int64_t r) noexcept nogil
    # Record generations begin to end - 1 of a replicate that does not change in them.
    cdef void record_idle(self, Py_ssize_t replicate, int64_t begin, int64_t end) noexcept nogil
    # Raise the exception for `failure`, if any.
    cdef int explain(self) except -1

    # For compiled drivers, such as splitting. `form` runs every replicate that has not stopped, on
    # a team of at most `workers`; if that stops, call `explain`. The others go between calls.
    cdef void form(self, int64_t begin, int64_t end, Team* team) noexcept nogil
    cdef Score score(self, Py_ssize_t replicate, int64_t r) noexcept nogil
    # Let a replicate go on from a copy of this population, on a stream that nobody has used.
    cdef void restart(self, Py_ssize_t replicate, const void* population) noexcept nogil


cdef inline void* population_of(Engine engine, Py_ssize_t replicate) noexcept nogil:
    return engine.populations + replicate * engine.population_bytes


cdef inline void* data(object array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(<cnp.ndarray>array)


cdef inline int64_t size_at(Engine engine, int64_t t) noexcept nogil:
    return engine.r if engine.sizes == NULL else engine.sizes[t]


cdef inline void close_generation(
    Engine engine, Py_ssize_t replicate, int64_t t, bint inside
) noexcept nogil:
    """Record generation t if it is due. A replicate that stops fills its next record at once."""
    cdef int64_t slot = t
    cdef bint due = True
    if inside:
        engine.hit[replicate] = t
    if engine.stride > 1:
        slot = (t + engine.offset) // engine.stride
        due = inside or (t + engine.offset) % engine.stride == engine.stride - 1
    if due and slot < engine.slots:
        slot += replicate * engine.slots
        engine.record(replicate, slot, size_at(engine, t))
        if engine.best_so_far != NULL:
            engine.best_so_far[slot] = engine.sign * engine.peak[replicate]
        if engine.evaluations != NULL:
            engine.evaluations[slot] = engine.evaluated[replicate]


cdef inline void note_fitness(Engine engine, Py_ssize_t replicate, double best) noexcept nogil:
    """If `best_so_far` is kept, an engine gives each generation's best before it closes that."""
    if engine.sign * best > engine.peak[replicate]:
        engine.peak[replicate] = engine.sign * best


cdef inline int64_t between_polls(double nanoseconds) noexcept nogil:
    """How many generations of this cost may pass before asking whether to stop."""
    return 1 + <int64_t>(2e5 / nanoseconds)
