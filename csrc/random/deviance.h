/* Thm 1's discrepancy, as a sum of terms that are never negative. */
#ifndef RHS_DEVIANCE_H
#define RHS_DEVIANCE_H

#include <stddef.h>

/* Σ x log(x / m) + m - x, with x = q / q_total and m = r · g / g_total, to full relative accuracy.
   Both are non-negative and below 2^100. */
double rhs_deviance(const double *q, double q_total, const double *g, double g_total, double r,
                    ptrdiff_t n);

#endif
