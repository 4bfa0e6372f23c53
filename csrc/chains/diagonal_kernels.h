/* (x Q)[j] is the sum over diagonals d of x[j + offset + d] entries[d][j], which is elementwise in
   j. Only the window of states that hold any mass is read. */
#include "platform/lanes.h"

/* One block of x Q, from the diagonals that meet the window [lo, hi). Returns whether it has mass. */
INLINE int ISA(step_block)(const rhs_diagonals *q, const double *x, double *y, ptrdiff_t j,
                           ptrdiff_t lo, ptrdiff_t hi, vec *weighted) {
    vec sum[4] = {{0}};
    ptrdiff_t b = j / RHS_DIAGONAL_BLOCK, from = j + q->offset, last = least(q->last[b], hi - from);
    for (ptrdiff_t d = most(q->first[b], lo - from - 4 * W); d < last; d++) {
        const double *entries =
            q->entries + (q->origins[b] + d) * RHS_DIAGONAL_BLOCK + j % RHS_DIAGONAL_BLOCK;
        UNROLL for (int v = 0; v < 4; v++)
            sum[v] += vload(x + from + d + v * W) * vload(entries + v * W);
    }
    UNROLL for (int v = 0; v < 4; v++) {
        sum[v] = vwhere((ivec)(sum[v] > q->floor), sum[v], vsplat(0));
        vstore(y + j + v * W, sum[v]);
    }
    UNROLL for (int c = 0; c < 3; c++) {
        const vec *w = (const vec *)(q->columns + c * q->size + j);
        weighted[c] += (sum[0] * w[0] + sum[1] * w[1]) + (sum[2] * w[2] + sum[3] * w[3]);
    }
    return vany((ivec)((sum[0] + sum[1]) + (sum[2] + sum[3]) > 0));
}

static void ISA(step_diagonals)(const rhs_diagonals *q, double *x, double *spare, double *sums,
                                ptrdiff_t steps) {
    unsigned mode = flush_subnormals();
    double *result = x;
    ptrdiff_t lo = 0, hi = q->size, stale_lo = 0, stale_hi = q->size;
    for (; steps; steps--, sums += 3) {
        /* What the window can reach, and whatever `spare` still holds from the step before. */
        ptrdiff_t first = most(0, least(stale_lo, lo - q->offset - q->count + 1)) / (4 * W) * (4 * W);
        ptrdiff_t last = least(q->size, most(stale_hi, hi - q->offset));
        ptrdiff_t next_lo = q->size, next_hi = 0;
        vec weighted[3] = {{0}};
        for (ptrdiff_t j = first; j < last; j += 4 * W)
            if (ISA(step_block)(q, x, spare, j, lo, hi, weighted))
                next_lo = least(next_lo, j), next_hi = j + 4 * W;
        UNROLL for (int c = 0; c < 3; c++) sums[c] = vsum(weighted[c]);
        double *old = x;
        x = spare, spare = old;
        stale_lo = lo, stale_hi = hi, lo = next_lo, hi = next_hi;
    }
    if (x != result) memcpy(result, x, q->size * sizeof(double));
    restore_subnormals(mode);
}
