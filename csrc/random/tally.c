#include "random/tally.h"

#define RHS_KERNELS "random/tally_kernels.h"
#include "platform/each_isa.h"

void rhs_moments(const double *counts, ptrdiff_t rows, ptrdiff_t n, double *out) {
    DISPATCH(moments)(counts, rows, n, out);
}

int rhs_invert_inclusion(const double *p, ptrdiff_t n, double r, int absent, double *out) {
    return DISPATCH(invert_inclusion)(p, n, r, absent, out);
}
