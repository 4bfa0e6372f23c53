/* Many generations of a chain whose matrix has few diagonals. */
#ifndef RHS_DIAGONALS_H
#define RHS_DIAGONALS_H

#include <stddef.h>
#include <stdint.h>

#define RHS_DIAGONAL_BLOCK 32 /* `size` is a multiple of this */

/* The columns are cut into blocks, so that a step reads memory in order. Block b holds the diagonals
   first[b] <= d < last[b], and Q[j + offset + d][j] is entries[origins[b] + d][j % BLOCK]. */
typedef struct {
    const double *entries;
    const int64_t *first, *last, *origins;
    const double *columns; /* 3 rows of `size` weights, whose sums with x are recorded */
    ptrdiff_t size, count, offset;
    double floor; /* a state's mass is dropped unless it is more than this */
} rhs_diagonals;

/* `steps` times: x becomes x Q, and the next three `sums` its weighted sums. x and `spare` are
   zero for `count` entries beyond each end, and the main diagonal is among those held. */
void rhs_step_diagonals(const rhs_diagonals *q, double *x, double *spare, double *sums,
                        ptrdiff_t steps);

#endif
