/* Statistics of the generations that a transition rule has bred. */
#ifndef RHS_TALLY_H
#define RHS_TALLY_H

#include <stddef.h>

/* For each column of whole counts: its total, its squared deviations from their mean, and how many
   of its entries are not zero. These are the three rows of `out`. */
void rhs_moments(const double *counts, ptrdiff_t rows, ptrdiff_t n, double *out);

/* out = 1 - (1 - p)^(1/r), or 1 - p^(1/r) if `absent`. Returns whether every p is in [0, 1]. */
int rhs_invert_inclusion(const double *p, ptrdiff_t n, double r, int absent, double *out);

#endif
