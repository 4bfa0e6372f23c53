/* The kernels of tiles.h. Q is read a few rows at a time, as in a BLAS's product with a vector. */
#include "platform/lanes.h"

#define ROWS RHS_TILE_ROWS
#define COLUMNS RHS_TILE_COLUMNS

static void ISA(bound)(const rhs_tiles *t) {
    for (ptrdiff_t tile = 0; tile < t->down * t->across; tile++) {
        ptrdiff_t a = tile / t->across, b = tile % t->across;
        vec top = {0}, bottom = vsplat(-1); /* negated */
        for (ptrdiff_t i = a * ROWS; i < least((a + 1) * ROWS, t->size); i++) {
            UNROLL for (ptrdiff_t j = b * COLUMNS; j < (b + 1) * COLUMNS; j += W) {
                const double *q = t->q + i * t->stride + j;
                top = vmax(top, vload(q));
                bottom = vmax(bottom, -load_some(q, most(t->size - j, 0), 1));
            }
        }
        t->largest[a * t->breadth + b] = vlargest(top);
        t->least[a * t->breadth + b] = -vlargest(bottom);
    }
}

INLINE double ISA(mass)(const double *x) {
    vec sum = {0};
    UNROLL for (int i = 0; i < ROWS; i += W) sum += vmax(vload(x + i), -vload(x + i));
    return vsum(sum);
}

INLINE void ISA(add_tile)(double *y, const double *x, const double *q, ptrdiff_t stride) {
    vec sum[COLUMNS / W] = {0};
    UNROLL for (int i = 0; i < ROWS; i++) {
        UNROLL for (int v = 0; v < COLUMNS / W; v++) sum[v] += x[i] * vload(q + i * stride + v * W);
    }
    UNROLL for (int v = 0; v < COLUMNS / W; v++) vstore(y + v * W, vload(y + v * W) + sum[v]);
}

static void ISA(step)(const rhs_tiles *t, double *x, double *y, double *floors, int is_law) {
    unsigned mode = flush_subnormals();
    double unnoticed = 0x1p-56 / t->down;
    memset(y, 0, (t->stride + t->breadth) * sizeof(double));
    for (ptrdiff_t a = 0; a < t->down; a++) {
        double mass = ISA(mass)(x + a * ROWS);
        for (ptrdiff_t b = 0; b < t->across; b += W)
            vstore(floors + b, vload(floors + b) + mass * vload(t->least + a * t->breadth + b));
    }
    for (ptrdiff_t a = 0; a < t->down; a++) {
        double mass = ISA(mass)(x + a * ROWS);
        for (ptrdiff_t b = 0; b < t->across; b += W) {
            vec added = mass * vload(t->largest + a * t->breadth + b);
            unsigned needed = vbits(added - unnoticed * vload(floors + b), DBL_MIN);
            for (; needed; needed &= needed - 1) {
                ptrdiff_t j = (b + __builtin_ctz(needed)) * COLUMNS;
                ISA(add_tile)(y + j, x + a * ROWS, t->q + a * ROWS * t->stride + j, t->stride);
            }
        }
    }
    vec total = {0};
    for (ptrdiff_t j = 0; j < t->size; j += W) total += vload(y + j);
    double scale = is_law ? 1 / vsum(total) : 1;
    for (ptrdiff_t j = 0; j < t->size; j += W) vstore(x + j, scale * vload(y + j));
    restore_subnormals(mode);
}
