/* Multinomial counts: the next generation, given G(p) (Thm 1). */
#ifndef RHS_MULTINOMIAL_H
#define RHS_MULTINOMIAL_H

#include <stddef.h>

#include "random/stream.h"

/* How many doubles of scratch one row of n classes needs: at most n / 8. */
static inline ptrdiff_t rhs_multinomial_scratch(ptrdiff_t n) {
    ptrdiff_t size = 0;
    while (n > 16) size += n = (n + 15) / 16;
    return size;
}

/* Write all n counts of r >= 0 members, for each row. A row's weights are finite and non-negative,
   with a sum between 1e-100 and 1e100, and begin `stride` doubles after the previous row's. */
void rhs_multinomial_rows(rhs_stream *stream, const double *weights, ptrdiff_t stride,
                          ptrdiff_t rows, ptrdiff_t n, int64_t r, int64_t *counts, double *scratch);

/* The same, but row i draws on stream i alone, and its counts do not depend on the other rows. */
void rhs_multinomial_apart(rhs_stream *streams, const double *weights, ptrdiff_t stride,
                           ptrdiff_t rows, ptrdiff_t n, int64_t r, int64_t *counts,
                           double *scratch);

#endif
