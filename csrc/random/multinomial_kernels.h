#include "random/binomial_kernels.h"

#define fields ISA(fields_t)
typedef short fields __attribute__((vector_size(8 * W)));

/* Added in one order on every instruction set, so that a seed gives the same counts on each. */
INLINE double ISA(node_weight)(const double *w, ptrdiff_t n) {
    double total = 0;
    if (n < FAN) {
        for (ptrdiff_t i = 0; i < n; i++) total += w[i];
        return total;
    }
    double part[4];
    UNROLL for (int i = 0; i < 4; i++) part[i] = (w[i] + w[i + 8]) + (w[i + 4] + w[i + 12]);
    return (part[0] + part[2]) + (part[1] + part[3]);
}

/* tally += [slots < limit], field by field. */
INLINE fields ISA(count_below)(fields tally, fields slots, fields limit) {
#if W == 8
    return (fields)_mm512_mask_sub_epi16((__m512i)tally,
                                         _mm512_cmplt_epi16_mask((__m512i)slots, (__m512i)limit),
                                         (__m512i)tally, _mm512_set1_epi16(-1));
#else
    return tally - (fields)(slots < limit);
#endif
}

/* Place r < SLOTS members one by one among n <= width classes, at 16 random bits each.

   Scale the weights to sum to just under SLOTS - n. A class of weight x owns floor(x) slots, and
   one spare slot that accepts with probability x - floor(x); a member that is not accepted starts
   again. So a class is drawn in exact proportion to x, even at 1e-30. Each class has a 64-bit lane
   that holds the end of its slots four times over, and one comparison places the four members of a
   word. */
INLINE void ISA(place_members)(rhs_stream *stream, const double *weights, int n, int64_t r,
                               int64_t *counts, const int width) {
    const uint64_t each_field = 0x0001000100010001, signs = each_field << 15;
    const int vectors = (width + W - 1) / W;
    double scale = (SLOTS - 1 - n) / ISA(node_weight)(weights, n);
    uint64_t ends[FAN], below[FAN];
    int64_t owned = 0, placed = 0;
    UNROLL for (int i = 0; i < vectors * W; i++) {
        if (i < n) owned += (int64_t)(weights[i] * scale);
        ends[i] = (uint64_t)owned * each_field ^ signs;
    }
    fields limit[FAN / W], tally[FAN / W];
    UNROLL for (int k = 0; k < vectors; k++)
        limit[k] = (fields) * (uvec *)(ends + k * W), tally[k] = (fields){0};

    rhs_stream local = *stream;
    uint64_t absent = ~(uint64_t)0 << 16 * ((r - 1) & 3) << 16; /* these get the last slot */
    uint64_t word = (rhs_bits(&local) | absent) ^ signs;
    for (int64_t left = (r - 1) >> 2;; left--, word = rhs_bits(&local)) {
        fields slots = (fields)((uvec){0} + word);
        UNROLL for (int k = 0; k < vectors; k++)
            tally[k] = ISA(count_below)(tally[k], slots, limit[k]);
        if (!left) break;
    }
    *stream = local;

    UNROLL for (int k = 0; k < vectors; k++) {
        uvec sum = (uvec)tally[k] + ((uvec)tally[k] >> 32);
        *(uvec *)(below + k * W) = (sum + (sum >> 16)) & 0xFFFF;
    }
    UNROLL for (int i = 0; i < width; i++)
        if (i < n) counts[i] = (int64_t)below[i] - placed, placed = (int64_t)below[i];
    if (placed < r) place_strays(stream, weights, n, scale, owned, r - placed, counts);
}

/* Share the members of the waiting nodes by halving. Class c is paired with c + half, and the nodes
   are interleaved, so that all the binomials of one halving lie in a row. */
static void ISA(halve_members)(rhs_stream *stream, waiting *queue) {
    double mass[2 * FAN * MOST_WAITING], p[MOST_BINOMIALS];
    int64_t members[FAN * MOST_WAITING], fewer[MOST_BINOMIALS];
    int nodes = queue->count, leaves = 2;
    for (int k = 0; k < nodes; k++)
        while (leaves < queue->node[k].n) leaves *= 2;
    for (int k = 0; k < nodes; k++) {
        const node *x = queue->node + k;
        for (int c = 0; c < leaves; c++)
            mass[(leaves + c) * nodes + k] = c < x->n ? x->weights[c] : 0;
        members[k] = x->r;
    }
    for (int size = leaves / 2 * nodes; size > nodes; size /= 2)
        for (int i = 0; i < size; i++) mass[size + i] = mass[2 * size + i] + mass[3 * size + i];
    for (int size = nodes; size < leaves * nodes; size *= 2) {
        const double *left = mass + 2 * size, *right = left + size;
        for (int i = 0; i < size; i++)
            p[i] = (left[i] < right[i] ? left[i] : right[i]) / (left[i] + right[i]);
        for (int i = 0, each = queue->apart ? nodes : size; i < size; i += each)
            ISA(binomials)(stream, queue->apart, each, members + i, p + i, fewer + i);
        for (int i = 0; i < size; i++) {
            int64_t surplus = members[i] - fewer[i] - fewer[i];
            int64_t to_left = fewer[i] + (surplus & -(left[i] >= right[i]));
            members[size + i] = members[i] - to_left, members[i] = to_left;
        }
    }
    for (int k = 0; k < nodes; k++) {
        const node x = queue->node[k];
        for (int c = 0; c < x.n; c++) x.counts[c] = members[c * nodes + k];
    }
    queue->count = 0;
}

static void ISA(place)(rhs_stream *stream, const double *weights, int n, int64_t r,
                       int64_t *counts) {
    if (n == FAN)
        ISA(place_members)(stream, weights, FAN, r, counts, FAN);
    else if (n > 8)
        ISA(place_members)(stream, weights, n, r, counts, FAN);
    else if (n > 4)
        ISA(place_members)(stream, weights, n, r, counts, 8);
    else
        ISA(place_members)(stream, weights, n, r, counts, 4);
}

/* One node: r members among n <= FAN children, now if they are few, and otherwise with other
   nodes. */
INLINE void ISA(share)(rhs_stream *stream, waiting *queue, const double *weights, int n, int64_t r,
                       int64_t *counts, int few_per_class) {
    if (r == 0 && n == FAN) {
        UNROLL for (int k = 0; k < FAN; k += W) *(ivec *)(counts + k) = (ivec){0};
    } else if (r == 0) {
        memset(counts, 0, n * sizeof *counts);
    } else if (r <= few_per_class * (n - 1)) {
        ISA(place)(stream, weights, n, r, counts);
    } else {
        queue->node[queue->count++] = (node){weights, counts, r, n};
        if (queue->count == MOST_WAITING) ISA(halve_members)(stream, queue);
    }
}

/* Draw the counts of the groups of FAN classes, then share each within its group. The groups'
   counts lie at the front of their row, so going backwards reads each before it is overwritten. */
static void ISA(draw_level)(rhs_stream *stream, waiting *queue, const batch *rows,
                            const double *weights, ptrdiff_t stride, ptrdiff_t n, double *scratch) {
    ptrdiff_t last = (n - 1) / FAN, groups = last + 1;
    int rest = (int)(n - last * FAN);
    int few_per_class = rows->count * groups < 4 ? FEW_WHEN_ALONE : FEW_TOGETHER;
    if (last) {
        double *sum = scratch;
        for (ptrdiff_t row = 0; row < (stride ? rows->count : 1); row++) {
            const double *w = weights + row * stride;
            for (ptrdiff_t i = 0; i < last; i++) *sum++ = ISA(node_weight)(w + i * FAN, FAN);
            *sum++ = ISA(node_weight)(w + last * FAN, rest);
        }
        ISA(draw_level)(stream, queue, rows, scratch, stride ? groups : 0, groups, sum);
    }
    for (ptrdiff_t row = 0; row < rows->count; row++) {
        const double *w = weights + row * stride;
        int64_t *counts = rows->counts + row * rows->n;
        ISA(share)(stream, queue, w + last * FAN, rest, last ? counts[last] : rows->r,
                   counts + last * FAN, few_per_class);
        for (ptrdiff_t i = last - 1; i >= 0; i--)
            ISA(share)(stream, queue, w + i * FAN, FAN, counts[i], counts + i * FAN, few_per_class);
    }
    if (queue->count) ISA(halve_members)(stream, queue);
}

/* Rows of one node each. Their binomials still share vectors, though not streams. */
static void ISA(draw_apart)(rhs_stream *streams, waiting *queue, const batch *rows,
                            const double *weights, ptrdiff_t stride, int n) {
    for (ptrdiff_t row = 0; row < rows->count; row++) {
        int waited = queue->count++;
        queue->node[waited] = (node){weights + row * stride, rows->counts + row * n, rows->r, n};
        if (queue->count == MOST_WAITING || row + 1 == rows->count)
            ISA(halve_members)(streams + row - waited, queue);
    }
}

#undef fields
