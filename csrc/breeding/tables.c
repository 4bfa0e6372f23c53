#include "breeding/tables.h"

#define RHS_KERNELS "breeding/tables_kernels.h"
#include "platform/each_isa.h"

rhs_range rhs_extremes(const double *x, ptrdiff_t n, double *copy) {
    return DISPATCH(extremes)(x, n, copy);
}

ptrdiff_t rhs_find(const double *x, ptrdiff_t first, ptrdiff_t stop, double value, int64_t *found) {
    return DISPATCH(find)(x, first, stop, value, found);
}

void rhs_clear_beaten(const double *x, uint8_t *peak, ptrdiff_t n, ptrdiff_t size,
                      ptrdiff_t stride) {
    DISPATCH(clear_beaten)(x, peak, n, size, stride);
}
