/* Multinomial counts: the next generation, given G(p) (Thm 1). */
#ifndef RHS_MULTINOMIAL_H
#define RHS_MULTINOMIAL_H

#include <stddef.h>

#include "stream.h"

/* How many doubles of scratch a draw over n classes needs. */
static inline ptrdiff_t rhs_multinomial_scratch(ptrdiff_t n) { return n / 15 + 512; }

/* Write all n counts of r >= 0 members. The weights are finite and non-negative, with a sum between
   1e-100 and 1e100; they need not be normalised. */
void rhs_multinomial(rhs_stream *stream, const double *weights, ptrdiff_t n, int64_t r,
                     int64_t *counts, double *scratch);

#endif
