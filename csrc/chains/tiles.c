#include "chains/tiles.h"

#include <float.h>
#include <string.h>

#define RHS_KERNELS "chains/tile_kernels.h"
#include "platform/each_isa.h"

void rhs_bound_tiles(const rhs_tiles *t) { DISPATCH(bound)(t); }

void rhs_step_tiles(const rhs_tiles *t, double *x, double *scratch, ptrdiff_t steps, int is_law) {
    while (steps--) DISPATCH(step)(t, x, scratch, scratch + t->stride, is_law);
}
