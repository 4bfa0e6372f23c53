#include "random/rows.h"

#define RHS_KERNELS "random/rows_kernels.h"
#include "platform/each_isa.h"

ptrdiff_t rhs_check_rows(const double *p, ptrdiff_t rows, ptrdiff_t n, double tolerance,
                         double *totals) {
    return DISPATCH(check_rows)(p, rows, n, tolerance, totals);
}

double rhs_total(const double *x, ptrdiff_t n) { return DISPATCH(checked_total)(x, n); }

double rhs_normalise(const double *x, double *out, ptrdiff_t n) {
    return DISPATCH(normalise)(x, out, n);
}

int rhs_normalise_rows(double *x, ptrdiff_t rows, ptrdiff_t n) {
    return DISPATCH(normalise_rows)(x, rows, n);
}
