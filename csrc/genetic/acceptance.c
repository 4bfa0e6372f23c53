#include "genetic/acceptance.h"

#define RHS_KERNELS "genetic/acceptance_kernels.h"
#include "platform/each_isa.h"

void rhs_acceptance(double *rise, double *accept, ptrdiff_t count, double temperature) {
    DISPATCH(acceptance)(rise, accept, count, temperature);
}

void rhs_flip_step(const double *f, const double *x, double *out, ptrdiff_t first, ptrdiff_t last,
                   ptrdiff_t n, double temperature) {
    DISPATCH(flip_step)(f, x, out, first, last, n, temperature);
}
