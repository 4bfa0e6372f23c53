#include "chains/monomials.h"

#define RHS_KERNELS "chains/monomial_kernels.h"
#include "platform/each_isa.h"

void rhs_split_right(const rhs_split *split, const double *g, ptrdiff_t rows, const double *v,
                     double *out, double *scratch) {
    DISPATCH(split_right)(split, g, rows, v, out, scratch);
}

void rhs_split_left(const rhs_split *split, const double *g, ptrdiff_t rows, const double *x,
                    double *v, double *scratch) {
    DISPATCH(split_left)(split, g, rows, x, v, scratch);
}
