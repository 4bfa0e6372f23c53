/* Convolution and correlation by direct sums, which keep the relative accuracy of every entry. */
#ifndef RHS_SLIDING_H
#define RHS_SLIDING_H

#include <stddef.h>

/* Doubles of zeros that b needs on both sides, and of slack that out needs after its end. */
#define RHS_MARGIN 32

/* out[k] += scale Σ_i a[i] b[k - i], for every k below a_size + b_size - 1. */
void rhs_convolve(const double *a, ptrdiff_t a_size, const double *b, ptrdiff_t b_size,
                  double scale, double *out);

/* out[k] += scale Σ_i a[i] b[k + i], for k < count. The slack after them gets rubbish. */
void rhs_correlate(const double *a, ptrdiff_t a_size, const double *b, ptrdiff_t count,
                   double scale, double *out);

#endif
