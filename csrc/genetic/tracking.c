#include "genetic/tracking.h"

enum { SIZE = RHS_MOST_UNKNOWNS, MOST_STEPS = 4000, FIRST_TIME = -14 };

/* How far a path has come. */
typedef struct {
    ptrdiff_t index;
    double time, step;
    int mark, steps;
} Path;

#define RHS_KERNELS "genetic/tracking_kernels.h"
#include "platform/each_isa.h"

void rhs_track(void *homotopy, ptrdiff_t task, int worker) {
    (void)worker;
    const rhs_homotopy *job = homotopy;
    ptrdiff_t first = task * RHS_PATHS_IN_TASK, paths = ((ptrdiff_t)1 << job->n) - 1;
    DISPATCH(follow)(job, first, least(first + RHS_PATHS_IN_TASK, paths));
}
