#include "acceptance.h"

#define RHS_KERNELS "acceptance_kernels.h"
#include "each_isa.h"

void rhs_acceptance(double *rise, double *accept, ptrdiff_t count, double temperature) {
    DISPATCH(acceptance)(rise, accept, count, temperature);
}
