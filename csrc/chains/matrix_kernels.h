/* The kernels of matrices.h. The product is laid out as in a BLAS: a strip of B is packed into
   panels that stay in the second cache, and a tile of C stays in registers. It is written out here
   because a BLAS has no extended floats, does not skip zeros, and keeps its own count of threads. */
#include "platform/lanes.h"
#include "chains/extended.h"

#undef NV
#define NV (W == 8 ? 4 : 2) /* vectors across a tile */
#define NR (NV * W)
#define MR 6      /* rows of a tile */
#define SHARED 64 /* entries of an extended vector that are scaled to one exponent */

INLINE void ISA(plain_tile)(rhs_matrix c, rhs_matrix a, const double *b, ptrdiff_t rows,
                            ptrdiff_t columns, ptrdiff_t first, ptrdiff_t last) {
    vec sum[MR][NV] = {0};
    const double *row[MR];
    UNROLL for (int i = 0; i < MR; i++) {
        row[i] = a.m + least(i, rows - 1) * a.stride;
        UNROLL for (int v = 0; v < NR; v += 8)
            __builtin_prefetch(c.m + least(i, rows - 1) * c.stride + v + 7, 1);
    }
    for (ptrdiff_t k = first; k < last; k++) {
        UNROLL for (int i = 0; i < MR; i++) {
            UNROLL for (int v = 0; v < NV; v++) sum[i][v] += row[i][k] * vload(b + k * NR + v * W);
        }
    }
    UNROLL for (int i = 0; i < MR; i++) {
        UNROLL for (int v = 0; v < NV; v++) {
            double *to = c.m + i * c.stride + v * W;
            ptrdiff_t count = columns - v * W;
            if (i < rows && count > 0) store_some(to, count, load_some(to, count, 0) + sum[i][v]);
        }
    }
}

/* Two rows. One pass finds each sum's largest exponent, so the other needs one scaling a term. */
INLINE void ISA(extended_tile)(rhs_matrix c, rhs_matrix a, rhs_matrix b, ptrdiff_t rows,
                           ptrdiff_t columns, ptrdiff_t first, ptrdiff_t last) {
    vec top[2][NV], sum[2][NV] = {0};
    rhs_matrix row[2] = {a, rhs_at(a, rows > 1, 0)};
    UNROLL for (int t = 0; t < 2 * NV; t++) top[t / NV][t % NV] = vsplat(RHS_ZERO);
    for (ptrdiff_t k = first; k < last; k++) {
        UNROLL for (int t = 0; t < 2 * NV; t++) {
            int i = t / NV, v = t % NV;
            top[i][v] = vmax(top[i][v], row[i].e[k] + vload(b.e + k * NR + v * W));
        }
    }
    UNROLL for (int t = 0; t < 2 * NV; t++) top[t / NV][t % NV] = RHS_BIAS - top[t / NV][t % NV];
    for (ptrdiff_t k = first; k < last; k++) {
        UNROLL for (int t = 0; t < 2 * NV; t++) {
            int i = t / NV, v = t % NV;
            vec scale = power_of_two(row[i].e[k] + vload(b.e + k * NR + v * W) + top[i][v]);
            sum[i][v] += row[i].m[k] * vload(b.m + k * NR + v * W) * scale;
        }
    }
    UNROLL for (int t = 0; t < 2 * NV; t++) {
        int i = t / NV, v = t % NV;
        ptrdiff_t count = columns - v * W, j = i * c.stride + v * W;
        extended term = {sum[i][v], RHS_BIAS - top[i][v]};
        if (i < rows && count > 0)
            extended_store(c, j, count, tidy(extended_add(extended_load(c, j, count), term)));
    }
}

/* Copy NR columns, and find the rows span[0] <= k < span[1] outside which they are zero. */
INLINE void ISA(pack)(rhs_matrix panel, rhs_matrix b, ptrdiff_t depth, ptrdiff_t columns,
                      ptrdiff_t *span) {
    span[0] = depth, span[1] = 0;
    for (ptrdiff_t k = 0; k < depth; k++) {
        vec total = {0};
        UNROLL for (int v = 0; v < NV; v++) {
            ptrdiff_t count = most(columns - v * W, 0), j = k * b.stride + v * W;
            vec m = load_some(b.m + j, count, 0);
            total += m;
            vstore(panel.m + k * NR + v * W, m);
            if (b.e) vstore(panel.e + k * NR + v * W, load_some(b.e + j, count, RHS_ZERO));
        }
        if (vbits(total, 0x1p-1022)) span[0] = least(span[0], k), span[1] = k + 1;
    }
}

INLINE int ISA(any_in_columns)(rhs_matrix a, ptrdiff_t rows, ptrdiff_t k, ptrdiff_t count) {
    vec total = {0};
    for (ptrdiff_t i = 0; i < rows; i++) total += load_some(a.m + i * a.stride + k, count, 0);
    return vbits(total, 0x1p-1022);
}

INLINE void ISA(clear)(rhs_matrix c, ptrdiff_t rows, ptrdiff_t columns) {
    for (ptrdiff_t i = 0; i < rows; i++) {
        memset(c.m + i * c.stride, 0, columns * sizeof(double));
        for (ptrdiff_t j = 0; c.e && j < columns; j++) c.e[i * c.stride + j] = RHS_ZERO;
    }
}

/* At most RHS_BREADTH columns. Zeros at either end of a sum cost nothing, which is all that
   triangular and banded matrices need. */
static void ISA(multiply)(rhs_matrix c, rhs_matrix a, rhs_matrix b, ptrdiff_t rows,
                          ptrdiff_t columns, ptrdiff_t inner, int replace, double *scratch) {
    unsigned mode = flush_subnormals();
    ptrdiff_t spans[RHS_BREADTH / NR][2], step = c.e ? 2 : MR;
    for (ptrdiff_t k = 0; k < inner; k += RHS_DEPTH) {
        ptrdiff_t depth = least(RHS_DEPTH, inner - k), from = depth, to = 0;
        rhs_matrix packed = {scratch, scratch + RHS_PRODUCT_SCRATCH / 2, depth};
        for (ptrdiff_t j = 0; j < columns; j += NR) {
            ISA(pack)(rhs_at(packed, j, 0), rhs_at(b, k, j), depth, columns - j, spans[j / NR]);
            from = least(from, spans[j / NR][0]), to = most(to, spans[j / NR][1]);
        }
        if (replace && k == 0) ISA(clear)(c, rows, columns);
        for (ptrdiff_t i = 0; i < rows && from < to; i += step) {
            rhs_matrix strip = rhs_at(a, i, k);
            ptrdiff_t height = least(step, rows - i), first = from, last = to;
            while (first < last && !ISA(any_in_columns)(strip, height, first, last - first))
                first += W;
            while (last - W > first && !ISA(any_in_columns)(strip, height, last - W, W)) last -= W;
            for (ptrdiff_t j = 0; j < columns; j += NR) {
                ptrdiff_t lo = most(first, spans[j / NR][0]), hi = least(last, spans[j / NR][1]);
                rhs_matrix tile = rhs_at(c, i, j), panel = rhs_at(packed, j, 0);
                if (lo >= hi) continue;
                if (c.e)
                    ISA(extended_tile)(tile, strip, panel, height, columns - j, lo, hi);
                else if (height == MR && columns - j >= NR)
                    ISA(plain_tile)(tile, strip, panel.m, MR, NR, lo, hi);
                else
                    ISA(plain_tile)(tile, strip, panel.m, height, columns - j, lo, hi);
            }
        }
    }
    restore_subnormals(mode);
}

/* y += factor · row, untidied. */
INLINE void ISA(add_scaled)(rhs_matrix y, extended factor, rhs_matrix row, ptrdiff_t size) {
    for (ptrdiff_t j = 0; j < size; j += W) {
        extended term = extended_times(factor, extended_load(row, j, size - j));
        extended_store(y, j, size - j, extended_add(extended_load(y, j, size - j), term));
    }
}

INLINE void ISA(scale)(rhs_matrix y, extended factor, ptrdiff_t size) {
    for (ptrdiff_t j = 0; j < size; j += W)
        extended_store(y, j, size - j, tidy(extended_times(factor, extended_load(y, j, size - j))));
}

/* A panel's rows are short and far apart, which the processor does not foresee. */
INLINE void ISA(fetch)(rhs_matrix row, ptrdiff_t columns) {
    for (ptrdiff_t j = 0; j < least(columns, RHS_DEPTH); j += 8) {
        __builtin_prefetch(row.m + j);
        if (row.e) __builtin_prefetch(row.e + j);
    }
}

INLINE void ISA(add_extended_rows)(rhs_matrix y, rhs_matrix x, rhs_matrix a, ptrdiff_t rows,
                               ptrdiff_t columns) {
    for (ptrdiff_t i = 0; i < rows; i++) {
        if (i + 3 < rows) ISA(fetch)(rhs_at(a, i + 3, 0), columns);
        if (x.m[i] != 0) ISA(add_scaled)(y, extended_at(x, i), rhs_at(a, i, 0), columns);
    }
}

/* For a plain A and at most SHARED rows, in doubles that share one exponent. Sums that overflow,
   or that may have lost a term to underflow, are done again. */
INLINE void ISA(add_plain_rows)(rhs_matrix y, rhs_matrix x, rhs_matrix a, ptrdiff_t rows,
                                ptrdiff_t columns) {
    double scaled[SHARED], top = RHS_ZERO, bottom = -RHS_ZERO;
    for (ptrdiff_t i = 0; i < rows; i++) {
        if (x.e[i] > top) top = x.e[i];
        if (x.e[i] < bottom && x.m[i] != 0) bottom = x.e[i];
    }
    if (top == RHS_ZERO) return;
    if (top - bottom > 800) {
        ISA(add_extended_rows)(y, x, a, rows, columns);
        return;
    }
    for (ptrdiff_t i = 0; i < rows; i += W) {
        extended part = extended_load(x, i, rows - i);
        vstore(scaled + i, part.m * power_of_two(part.e + (RHS_BIAS - top)));
    }
    for (ptrdiff_t j = 0; j < columns; j += NR) {
        ptrdiff_t width = least(NR, columns - j);
        vec sum[NV] = {0};
        for (ptrdiff_t i = 0; i < rows; i++) {
            const double *row = a.m + i * a.stride + j;
            UNROLL for (int v = 0; v < NV; v++) {
                __builtin_prefetch(row + NR + v * W);
                sum[v] += scaled[i] * load_some(row + v * W, most(width - v * W, 0), 1);
            }
        }
        unsigned sound = (1 << W) - 1;
        UNROLL for (int v = 0; v < NV; v++)
            sound &= vbits(sum[v], 0x1p-900) & ~vbits(sum[v], INFINITY);
        if (sound != (1 << W) - 1) {
            ISA(add_extended_rows)(rhs_at(y, 0, j), x, rhs_at(a, 0, j), rows, width);
            continue;
        }
        for (ptrdiff_t k = 0; k < width; k += W) {
            extended term = tidy((extended){sum[k / W], vsplat(top)});
            extended_store(y, j + k, width - k, extended_add(extended_load(y, j + k, width - k), term));
        }
    }
}

static void ISA(add_left)(rhs_matrix y, rhs_matrix x, rhs_matrix a, ptrdiff_t rows,
                          ptrdiff_t columns) {
    unsigned mode = flush_subnormals();
    if (a.e) ISA(add_extended_rows)(y, x, a, rows, columns);
    for (ptrdiff_t i = 0; !a.e && i < rows; i += SHARED)
        ISA(add_plain_rows)(y, rhs_at(x, 0, i), rhs_at(a, i, 0), least(SHARED, rows - i),
                            columns);
    ISA(scale)(y, (extended){vsplat(1), vsplat(0)}, columns);
    restore_subnormals(mode);
}

INLINE extended ISA(dot)(rhs_matrix row, rhs_matrix x, ptrdiff_t size) {
    extended sum = {vsplat(0), vsplat(RHS_ZERO)};
    if (!row.e && !x.m) {
        for (ptrdiff_t j = 0; j < size; j += W) sum.m += load_some(row.m + j, size - j, 0);
        return tidy((extended){vsplat(vsum(sum.m)), vsplat(0)});
    }
    for (ptrdiff_t j = 0; j < size; j += W) {
        extended term = extended_load(row, j, size - j);
        sum = extended_add(sum, x.m ? extended_times(term, extended_load(x, j, size - j)) : term);
    }
    return extended_total(sum);
}

static void ISA(add_right)(rhs_matrix y, rhs_matrix a, rhs_matrix x, ptrdiff_t rows,
                           ptrdiff_t columns) {
    unsigned mode = flush_subnormals();
    for (ptrdiff_t i = 0; i < rows; i++) {
        if (i + 3 < rows) ISA(fetch)(rhs_at(a, i + 3, 0), columns);
        extended_store(y, i, 1, tidy(extended_add(extended_at(y, i), ISA(dot)(rhs_at(a, i, 0), x, columns))));
    }
    restore_subnormals(mode);
}

/* Gauss-Jordan with Grassmann, Taksar and Heyman's pivot: the chance of leaving state k for a later
   state or an exit, as a sum. Columns up to k hold expected visits, later ones probabilities. */
static int ISA(invert_plain)(rhs_matrix a, rhs_matrix exits, ptrdiff_t size) {
    unsigned mode = flush_subnormals();
    double *out = exits.m;
    for (ptrdiff_t i = 0; i < size; i++) out[i] *= exp2(exits.e[i]);
    for (ptrdiff_t k = 0; k < size; k++) {
        double *row = a.m + k * a.stride, pivot = out[k];
        for (ptrdiff_t j = k + 1; j < size; j++) pivot += row[j];
        double stay = 1 / pivot;
        row[k] = 1;
        for (ptrdiff_t j = 0; j < size; j++) row[j] *= stay;
        out[k] *= stay;
        for (ptrdiff_t i = 0; i < size; i++) {
            double *other = a.m + i * a.stride, factor = other[k];
            if (i == k || factor == 0) continue;
            for (ptrdiff_t j = 0; j < size; j += W) {
                vec term = factor * load_some(row + j, size - j, 0);
                store_some(other + j, size - j, load_some(other + j, size - j, 0) + term);
            }
            other[k] = factor * stay;
            out[i] += factor * out[k];
        }
    }
    int trusted = 1;
    for (ptrdiff_t k = 0; k < size; k++) trusted &= a.m[k * a.stride + k] < 1e270;
    restore_subnormals(mode);
    return trusted;
}

static int ISA(invert_extended)(rhs_matrix a, rhs_matrix exits, ptrdiff_t size) {
    unsigned mode = flush_subnormals();
    rhs_matrix ones = {NULL, NULL, 0};
    for (ptrdiff_t k = 0; k < size; k++) {
        rhs_matrix row = rhs_at(a, k, 0);
        extended later = ISA(dot)(rhs_at(a, k, k + 1), ones, size - k - 1);
        extended pivot = tidy(extended_add(extended_at(exits, k), later)), stay = {1 / pivot.m, -pivot.e};
        extended out = tidy(extended_times(extended_at(exits, k), stay));
        row.m[k] = 0.5, row.e[k] = 1;
        ISA(scale)(row, stay, size);
        for (ptrdiff_t i = 0; i < size; i++) {
            rhs_matrix other = rhs_at(a, i, 0);
            if (i == k || other.m[k] == 0) continue;
            extended factor = tidy(extended_at(other, k));
            ISA(add_scaled)(other, factor, row, size);
            extended_store(other, k, 1, extended_times(factor, stay));
            extended_store(exits, i, 1, extended_add(extended_at(exits, i), extended_times(factor, out)));
        }
    }
    for (ptrdiff_t i = 0; i < size; i++)
        ISA(scale)(rhs_at(a, i, 0), (extended){vsplat(1), vsplat(0)}, size);
    restore_subnormals(mode);
    return 1;
}
