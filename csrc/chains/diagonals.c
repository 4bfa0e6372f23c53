#include "chains/diagonals.h"

#include <string.h>

#define RHS_KERNELS "chains/diagonal_kernels.h"
#include "platform/each_isa.h"

void rhs_step_diagonals(const rhs_diagonals *q, double *x, double *spare, double *sums,
                        ptrdiff_t steps) {
    DISPATCH(step_diagonals)(q, x, spare, sums, steps);
}
