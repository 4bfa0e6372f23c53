/* Metropolis's chances of accepting and of rejecting a move, each to full relative accuracy. */
#ifndef RHS_ACCEPTANCE_H
#define RHS_ACCEPTANCE_H

#include <stddef.h>

/* With x = max(rise, 0) / temperature: accept = exp(-x), and rise becomes 1 - exp(-x). The
   temperature is positive. Both arrays have room for `count` rounded up to a multiple of 8. */
void rhs_acceptance(double *rise, double *accept, ptrdiff_t count, double temperature);

/* Entries first to last - 1 of ℓ Pᵀx, where P proposes to flip one of ℓ bits and f is the objective.
   n = 2^ℓ, first and last are multiples of 8, and the temperature is positive. */
void rhs_flip_step(const double *f, const double *x, double *out, ptrdiff_t first, ptrdiff_t last,
                   ptrdiff_t n, double temperature);

#endif
