#include "chains/basis.h"

#define RHS_KERNELS "chains/basis_kernels.h"
#include "platform/each_isa.h"

double rhs_dot(const double *a, const double *b, ptrdiff_t size) {
    return DISPATCH(dot)(a, b, size);
}

void rhs_add(double *y, double a, const double *x, ptrdiff_t size) { DISPATCH(add)(y, a, x, size); }
