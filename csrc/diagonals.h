/* Many generations of a chain whose matrix has few diagonals. */
#ifndef RHS_DIAGONALS_H
#define RHS_DIAGONALS_H

#include <stddef.h>

#define RHS_DIAGONAL_BLOCK 32 /* `size` is a multiple of this */

/* entries[d][j] is Q[j + offset + d][j], and zero where there is no such row. */
typedef struct {
    const double *entries;
    const double *columns; /* 3 rows of `size` weights, whose sums with x are recorded */
    ptrdiff_t size, count, offset;
    double floor; /* a state's mass is dropped unless it is more than this */
} rhs_diagonals;

/* `steps` times: x becomes x Q, and the next three `sums` its weighted sums. x and `spare` are
   zero for `count` entries beyond each end, and the main diagonal is among those held. */
void rhs_step_diagonals(const rhs_diagonals *q, double *x, double *spare, double *sums,
                        ptrdiff_t steps);

#endif
