#include "random/deviance.h"

#define RHS_KERNELS "random/deviance_kernels.h"
#include "platform/each_isa.h"

double rhs_deviance(const double *q, double q_total, const double *g, double g_total, double r,
                    ptrdiff_t n) {
    return DISPATCH(deviance)(q, q_total, g, g_total, r, n);
}
