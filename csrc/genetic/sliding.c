#include "genetic/sliding.h"

#define RHS_KERNELS "genetic/sliding_kernels.h"
#include "platform/each_isa.h"

void rhs_convolve(const double *a, ptrdiff_t a_size, const double *b, ptrdiff_t b_size,
                  double scale, double *out) {
    DISPATCH(convolve)(a, a_size, b, b_size, scale, out);
}

void rhs_correlate(const double *a, ptrdiff_t a_size, const double *b, ptrdiff_t count,
                   double scale, double *out) {
    DISPATCH(correlate)(a, a_size, b, count, scale, out);
}
