/* Sums over vectors on the calling thread. BLAS would wake its own threads for each, which costs
   more than they save, and much more on a busy machine. */
#ifndef RHS_BASIS_H
#define RHS_BASIS_H

#include <stddef.h>

double rhs_dot(const double *a, const double *b, ptrdiff_t size);

/* y += a x */
void rhs_add(double *y, double a, const double *x, ptrdiff_t size);

#endif
