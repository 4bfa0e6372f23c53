#include "random/census.h"

#define RHS_KERNELS "random/census_kernels.h"
#include "platform/each_isa.h"

rhs_census rhs_take_census(const int64_t *counts, const double *fitness, const double *fittest,
                           ptrdiff_t n, int64_t r) {
    return DISPATCH(take_census)(counts, fitness, fittest, n, r);
}
