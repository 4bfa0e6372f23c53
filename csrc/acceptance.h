/* Metropolis's chances of accepting and of rejecting a move, each to full relative accuracy. */
#ifndef RHS_ACCEPTANCE_H
#define RHS_ACCEPTANCE_H

#include <stddef.h>

/* With x = max(rise, 0) / temperature: accept = exp(-x), and rise becomes 1 - exp(-x). The
   temperature is positive. Both arrays have room for `count` rounded up to a multiple of 8. */
void rhs_acceptance(double *rise, double *accept, ptrdiff_t count, double temperature);

#endif
