/* The kernels of factors.h. */
#include "platform/lanes.h"

/* One fibre, whose entry c is x[at[c]]. The lanes run along it. */
INLINE void ISA(map_fibre)(const double *matrix, ptrdiff_t stride, ptrdiff_t m, double *x,
                           const int64_t *at) {
    double out[RHS_LARGEST_R + 8];
    for (ptrdiff_t d = 0; d <= m; d += W) {
        vec sum = {0};
        for (ptrdiff_t c = 0; c <= m; c++) sum += x[at[c]] * vload(matrix + c * stride + d);
        vstore(out + d, sum);
    }
    for (ptrdiff_t d = 0; d <= m; d++) x[at[d]] = out[d];
}

/* Up to W fibres that lie side by side, one in each lane. */
INLINE void ISA(map_fibres)(const rhs_pair *p, const double *matrix, ptrdiff_t m, double *x,
                            const int64_t *at, ptrdiff_t count) {
    vec in[RHS_LARGEST_R + 1];
    ptrdiff_t stride = p->stride, shape = p->shape;
    for (ptrdiff_t c = 0; c <= m; c++) in[c] = load_some(x + at[c], count, 0);
    for (ptrdiff_t d = 0; d <= m; d += 4) {
        vec sum[4] = {0};
        ptrdiff_t last = shape > 0 ? least(d + 3, m) : m;
        for (ptrdiff_t c = shape < 0 ? d : 0; c <= last; c++) {
            UNROLL for (int k = 0; k < 4; k++) sum[k] += matrix[c * stride + d + k] * in[c];
        }
        UNROLL for (int k = 0; k < 4; k++) {
            if (d + k <= m) store_some(x + at[d + k], count, sum[k]);
        }
    }
}

/* The fibres on which types k onwards, with type i, have `rest` members. at[c] is the part of the
   index that the earlier types decide, if type i has c. The task fixes `digits` more choices. */
static void ISA(map_rest)(const rhs_pair *p, ptrdiff_t k, ptrdiff_t rest, const int64_t *at,
                          ptrdiff_t task, int digits) {
    ptrdiff_t r = p->r, first = 0, last = rest - 1; /* a fibre of no members stays as it is */
    const int64_t *below = p->below + (p->n - 1 - k) * (r + 2);
    if (digits && k != p->i) {
        first = task % (r + 1), task /= r + 1, digits--;
        last = least(last, first);
    }
    if (k == p->j) {
        if (task) return;
        if (k == p->n - 1) last = least(last, 0);
        for (ptrdiff_t t = first; t <= last; t++) { /* the members of the types after j */
            ptrdiff_t m = rest - t, end = below[t + 1];
            const double *matrix = p->matrices + m * (r + 1) * p->stride;
            for (ptrdiff_t i = below[t]; i < end; i += W) {
                if (end - i == 1)
                    ISA(map_fibre)(matrix, p->stride, m, p->x + i, at);
                else
                    ISA(map_fibres)(p, matrix, m, p->x + i, at, least(end - i, W));
            }
        }
        return;
    }
    int64_t next[RHS_LARGEST_R + 1];
    if (k == p->i) last = 0;
    for (ptrdiff_t count = first; count <= last; count++) {
        ptrdiff_t after = rest - count;
        if (k < p->i)
            next[0] = at[0] + below[after];
        else if (k == p->i)
            for (ptrdiff_t c = 0; c <= after; c++) next[c] = at[0] + below[after - c];
        else
            for (ptrdiff_t c = 0; c <= after; c++) next[c] = at[c] + below[after - c];
        ISA(map_rest)(p, k + 1, after, next, task, digits);
    }
}

static void ISA(map_pair)(const rhs_pair *p, ptrdiff_t task) {
    unsigned mode = flush_subnormals();
    int64_t origin = 0;
    ISA(map_rest)(p, 0, p->r, &origin, task, 2);
    restore_subnormals(mode);
}

/* The terms of degree d begin at starts[d]. Without their first variable they are the first
   lengths[d + 1] terms of the polynomial in the other variables. */
static void ISA(descend)(const rhs_trie *trie, ptrdiff_t node, ptrdiff_t k, double *outer,
                         double *at_leaves, int transposed) {
    ptrdiff_t r = trie->r;
    const int64_t *starts = trie->below + k * (r + 2), *lengths = starts - (r + 2);
    double *restrict inner = outer + starts[r + 1];
    for (ptrdiff_t child = trie->first[node]; child < trie->first[node + 1]; child++) {
        double s = trie->values[child];
        if (k == 1 && transposed) {
            double term = at_leaves[child - trie->leaves];
            for (ptrdiff_t d = 0; d <= r; d++, term *= s) outer[d] += term;
        } else if (k == 1) {
            double sum = 0;
            for (ptrdiff_t d = r; d >= 0; d--) sum = sum * s + outer[d];
            at_leaves[child - trie->leaves] = sum;
        } else if (transposed) {
            memset(inner, 0, lengths[r + 1] * sizeof(double));
            ISA(descend)(trie, child, k - 1, inner, at_leaves, 1);
            for (ptrdiff_t d = 0; d <= r; d++) {
                double *restrict terms = outer + starts[d];
                for (ptrdiff_t i = 0; i < lengths[d + 1]; i++) terms[i] += inner[i], inner[i] *= s;
            }
        } else {
            memcpy(inner, outer + starts[r], lengths[r + 1] * sizeof(double));
            for (ptrdiff_t d = r - 1; d >= 0; d--) {
                const double *restrict terms = outer + starts[d];
                for (ptrdiff_t i = 0; i < lengths[d + 1]; i++) inner[i] = inner[i] * s + terms[i];
            }
            ISA(descend)(trie, child, k - 1, inner, at_leaves, 0);
        }
    }
}

static void ISA(horner)(const rhs_trie *trie, ptrdiff_t node, ptrdiff_t k, double *coefficients,
                        double *at_leaves, int transposed) {
    unsigned mode = flush_subnormals();
    ISA(descend)(trie, node, k, coefficients, at_leaves, transposed);
    restore_subnormals(mode);
}
