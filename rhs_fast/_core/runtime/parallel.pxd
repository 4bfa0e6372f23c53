cdef extern from "platform/parallel.h" nogil:
    ctypedef struct Team "rhs_team":
        int workers
        int stop

    ctypedef void (*Task "rhs_task")(void* context, ptrdiff_t task, int worker) noexcept nogil

    Team make_team "rhs_make_team"(int workers, int (*poll)() noexcept nogil)
    bint stopped "rhs_stopped"(Team* team)
    void stop "rhs_stop"(Team* team)
    bint parallel "rhs_parallel"(Team* team, Task run, void* context, ptrdiff_t tasks)


cpdef int worker_count(object workers) except -1
cdef Team open_team(int workers) noexcept
cdef int close_team() except -1
