/* The kernels of monomials.h. Lanes run across rows of Q, so a monomial for all of them is one
   multiplication of two factors. Only a block's smaller side is stored; the larger one is made as
   it is used, and never leaves the first cache. */
#include "platform/shuffle.h"
#include "platform/lanes.h"

#undef TILE
#define TILE (W == 8 ? 4 : 2) /* with RHS_GROUP, the sums that stay in registers */
#define RIGHT_LANES 32
#define LEFT_STRIDE (RHS_LANES + 8) /* so that rows fall on different cache lines */

/* Each factor for `lanes` rows of Q, of which `rows` exist. */
INLINE void ISA(make_factors)(const rhs_split *split, const double *g, ptrdiff_t rows,
                              ptrdiff_t lanes, ptrdiff_t stride, double *shares, double *factors) {
    for (ptrdiff_t p = 0; p < lanes; p++) {
        factors[p] = 0x1p250;
        for (ptrdiff_t j = 0; j < split->n; j++)
            shares[j * stride + p] = p < rows ? g[p * split->n + j] : 0;
    }
    for (ptrdiff_t i = 1; i < split->factors; i++) {
        const double *a = factors + split->recipes[i][0] * stride;
        const double *b = shares + split->recipes[i][1] * stride;
        for (ptrdiff_t p = 0; p < lanes; p += W)
            vstore(factors + i * stride + p, vload(a + p) * vload(b + p));
    }
}

/* `count` monomials, times `weights` unless that is null. */
INLINE void ISA(make_monomials)(const int32_t (*pairs)[2], ptrdiff_t count, const double *factors,
                                const double *weights, ptrdiff_t lanes, ptrdiff_t stride,
                                double *out) {
    for (ptrdiff_t i = 0; i < count; i++) {
        const double *a = factors + pairs[i][0] * stride, *b = factors + pairs[i][1] * stride;
        for (ptrdiff_t p = 0; p < lanes; p += W) {
            vec x = vload(a + p) * vload(b + p);
            vstore(out + i * stride + p, weights ? x * vload(weights + p) : x);
        }
    }
}

INLINE void ISA(right_tile)(const int32_t (*pairs)[2], const double *factors, const double *inner,
                            ptrdiff_t inners, const double *v, double *total) {
    vec sum[RHS_GROUP][TILE] = {0};
    for (ptrdiff_t b = 0; b < inners; b++, v += RHS_GROUP, inner += RIGHT_LANES) {
        __builtin_prefetch(v + 128);
        UNROLL for (int a = 0; a < RHS_GROUP; a++) {
            UNROLL for (int t = 0; t < TILE; t++) sum[a][t] += v[a] * vload(inner + t * W);
        }
    }
    UNROLL for (int t = 0; t < TILE; t++) {
        vec part = {0};
        UNROLL for (int a = 0; a < RHS_GROUP; a++)
            part += sum[a][t] * (vload(factors + pairs[a][0] * RIGHT_LANES + t * W) *
                                 vload(factors + pairs[a][1] * RIGHT_LANES + t * W));
        vstore(total + t * W, vload(total + t * W) + part);
    }
}

static void ISA(split_right)(const rhs_split *split, const double *g, ptrdiff_t rows,
                             const double *v, double *out, double *scratch) {
    enum { P = RIGHT_LANES };
    unsigned mode = flush_subnormals();
    double *total = scratch, *shares = total + P, *factors = shares + split->n * P;
    double *inner = factors + split->factors * P;
    for (ptrdiff_t first = 0; first < rows; first += P) {
        ISA(make_factors)(split, g + first * split->n, rows - first, P, P, shares, factors);
        for (int p = 0; p < P; p++) total[p] = 0;
        for (const rhs_block *k = split->block; k < split->block + split->blocks; k++) {
            ISA(make_monomials)(split->pairs + k->inner, k->inners, factors, NULL, P, P, inner);
            for (ptrdiff_t a = 0; a < k->outers; a += RHS_GROUP)
                for (int p = 0; p < P; p += TILE * W)
                    ISA(right_tile)(split->pairs + k->outer + a, factors + p, inner + p, k->inners,
                                    v + k->start + a * k->inners, total + p);
        }
        for (ptrdiff_t p = 0; p < least(P, rows - first); p++) out[first + p] = total[p];
    }
    restore_subnormals(mode);
}

/* The sums over rows for one group and `count` inner monomials. */
INLINE void ISA(left_tile)(const double *outer, const double *inner, int count, ptrdiff_t lanes,
                           double *v) {
    vec sum[RHS_GROUP * TILE] = {0};
    __builtin_prefetch(v + 96, 1), __builtin_prefetch(v + 104, 1), __builtin_prefetch(v + 112, 1);
    for (ptrdiff_t p = 0; p < lanes; p += W) {
        UNROLL for (int a = 0; a < RHS_GROUP; a++) {
            vec x = vload(outer + a * LEFT_STRIDE + p);
            UNROLL for (int b = 0; b < count; b++)
                sum[b * RHS_GROUP + a] += x * vload(inner + b * LEFT_STRIDE + p);
        }
    }
    UNROLL for (int i = 0; i < count * RHS_GROUP; i += W) {
        ptrdiff_t left = count * RHS_GROUP - i;
        store_some(v + i, left, load_some(v + i, left, 0) + ISA(sum_each)(sum + i));
    }
}

static void ISA(split_left)(const rhs_split *split, const double *g, ptrdiff_t rows,
                            const double *x, double *v, double *scratch) {
    enum { S = LEFT_STRIDE };
    unsigned mode = flush_subnormals();
    double *weights = scratch, *outer = weights + S, *shares = outer + RHS_GROUP * S;
    double *factors = shares + split->n * S, *inner = factors + split->factors * S;
    for (ptrdiff_t first = 0; first < rows; first += RHS_LANES) {
        ptrdiff_t count = least(RHS_LANES, rows - first), lanes = (count + W - 1) / W * W;
        ISA(make_factors)(split, g + first * split->n, count, lanes, S, shares, factors);
        for (ptrdiff_t p = 0; p < lanes; p++) weights[p] = p < count ? x[first + p] : 0;
        for (const rhs_block *k = split->block; k < split->block + split->blocks; k++) {
            ISA(make_monomials)(split->pairs + k->inner, k->inners, factors, weights, lanes, S,
                                inner);
            for (ptrdiff_t a = 0; a < k->outers; a += RHS_GROUP) {
                ISA(make_monomials)(split->pairs + k->outer + a, RHS_GROUP, factors, NULL, lanes, S,
                                    outer);
                double *to = v + k->start + a * k->inners;
                ptrdiff_t b = 0;
                for (; b + TILE <= k->inners; b += TILE)
                    ISA(left_tile)(outer, inner + b * S, TILE, lanes, to + b * RHS_GROUP);
                for (; b + 2 <= k->inners; b += 2)
                    ISA(left_tile)(outer, inner + b * S, 2, lanes, to + b * RHS_GROUP);
                if (b < k->inners)
                    ISA(left_tile)(outer, inner + b * S, 1, lanes, to + b * RHS_GROUP);
            }
        }
    }
    restore_subnormals(mode);
}
