/* The kernels of transitions.h. A multinomial is independent Poisson counts, given their sum:

       Q(q) = ∏ Poisson(q_j; r g_j) / Poisson(r; r).

   Each factor is at most 1 and is tabulated outward from its mode, so nothing overflows at any r.
   Lumping the types after j into one gives the probability of q_0, ..., q_j in the same way, which
   is what the walk prunes by. Lumped tables are reversed, so both factors are read forwards. */
#include "platform/lanes.h"

#ifndef RHS_POISSON_PEAK
#define RHS_POISSON_PEAK
/* Poisson(k; mean) for k within 1 of the mean. */
static double poisson_peak(int64_t k, double mean) {
    if (k < 20) {
        double value = exp(-mean);
        for (int i = 1; i <= k; i++) value *= mean / i;
        return value;
    }
    double y = 1 / ((double)k * k), excess = mean - k;
    double stirling = 1. / 12 - y * (1. / 360 - y * (1. / 1260 - y * (1. / 1680 - y / 1188)));
    return exp(k * log1p(excess / k) - excess - stirling / k) / sqrt(6.283185307179586477 * k);
}
#endif

/* Extend a table from its mode in one direction, to `limit` or until it falls below `cutoff`, and
   return the last count. Lanes step by W counts at once, so they do not wait for each other. */
INLINE int64_t ISA(extend)(double *at, int sense, double mean, int64_t mode, int up, int64_t limit,
                           double cutoff) {
    int step = up ? 1 : -1, forwards = step * sense > 0;
    int64_t k = mode;
    for (double value = at[sense * k]; step * (k - mode) < W; at[sense * k] = value) {
        if (step * (limit - k) <= 0 || value < cutoff) return k;
        value *= up ? mean / (k + 1) : k / mean;
        k += step;
    }
    double *place = at + sense * k - (forwards ? W - 1 : 0), power = mean;
    for (int i = 1; i < W; i *= 2) power *= power;
    vec values = vload(place), counts = sense * (vlanes() + (double)(place - at));
    while (step * (limit - k) > 0 && values[forwards ? W - 1 : 0] >= cutoff) {
        vec low = up ? counts + 1 : counts - (W - 1), ends = low * (low + (W - 1)), product = ends;
        UNROLL for (int i = 1; i < W / 2; i++) product *= ends + (double)(i * (W - 1 - i));
        values *= up ? power / product : product * (1 / power);
        counts += (double)(step * W), k += step * W, place += forwards ? W : -W;
        vstore(place, values);
    }
    return k;
}

INLINE void ISA(tabulate)(table *t, int sense, int64_t r, double cutoff) {
    int64_t mode = least((int64_t)t->mean, r);
    t->at[sense * mode] = poisson_peak(mode, t->mean);
    t->lo = most(0, ISA(extend)(t->at, sense, t->mean, mode, 0, 0, cutoff));
    t->hi = least(r, ISA(extend)(t->at, sense, t->mean, mode, 1, r, cutoff));
}

/* The entries weight · a[i] · b[i] of `count` states in a row. */
INLINE void ISA(emit)(rhs_sink *sink, rhs_use use, int64_t state, double weight, const double *a,
                      const double *b, ptrdiff_t count) {
    int appends = use == RHS_STORE_32 || use == RHS_STORE_64;
    double *values = sink->values + (appends ? sink->count : state);
    vec sum = {0};
    if (use == RHS_ADD) weight *= sink->scalar;
    for (ptrdiff_t i = 0; i < count && use != RHS_COUNT; i += W) {
        vec entries = weight * load_some(a + i, count - i, 0) * load_some(b + i, count - i, 0);
        if (use == RHS_DOT) {
            sum += entries * load_some(values + i, count - i, 0);
            continue;
        }
        if (use == RHS_ADD) entries += load_some(values + i, count - i, 0);
        store_some(values + i, count - i, entries);
    }
    if (use == RHS_DOT) sink->scalar += vsum(sum);
    if (use == RHS_STORE_32) {
        int32_t *indices = (int32_t *)sink->indices + sink->count;
#if W == 8
        __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        for (ptrdiff_t i = 0; i < count; i += 16)
            _mm512_mask_storeu_epi32(indices + i, _bzhi_u32(-1, least(count - i, 16)),
                                     _mm512_add_epi32(lanes, _mm512_set1_epi32(state + i)));
#else
        for (int32_t i = 0; i < count; i++) indices[i] = (int32_t)state + i;
#endif
    }
    if (use == RHS_STORE_64) {
        int64_t *indices = (int64_t *)sink->indices + sink->count;
        for (ptrdiff_t i = 0; i < count; i++) indices[i] = state + i;
    }
    sink->count += count;
}

/* The counts of this level's type whose probability reaches the cutoff: it is log-concave. */
INLINE int ISA(span)(const level *l, int64_t rest, double weight, double cutoff, int64_t *lo,
                     int64_t *hi) {
    const double *a = l->own.at, *b = l->later.at - rest;
    int64_t first = most(l->own.lo, rest - l->later.hi);
    int64_t last = least(l->own.hi, rest - l->later.lo);
    unsigned bits = 0;
    for (; first <= last; first += W) {
        ptrdiff_t count = last - first + 1;
        vec values = weight * load_some(a + first, count, 0) * load_some(b + first, count, 0);
        bits = vbits(values, cutoff);
        if (bits) break;
    }
    if (!bits) return 0;
    *lo = first + __builtin_ctz(bits);
    int64_t k = first + (last - first) / W * W;
    for (;; k -= W) {
        ptrdiff_t count = last - k + 1;
        bits = vbits(weight * load_some(a + k, count, 0) * load_some(b + k, count, 0), cutoff);
        if (bits) break;
    }
    *hi = k + 31 - __builtin_clz(bits);
    return 1;
}

INLINE void ISA(last_level)(const level *l, int64_t rest, int64_t state, double weight,
                            double cutoff, rhs_sink *sink) {
    int64_t lo, hi;
    if (ISA(span)(l, rest, weight, cutoff, &lo, &hi))
        ISA(emit)(sink, sink->use, state + lo, weight, l->own.at + lo, l->later.at - rest + lo,
                  hi - lo + 1);
}

/* Place `rest` members on the types of `levels` levels, two or more. */
static void ISA(descend)(const level *l, ptrdiff_t levels, int64_t rest, int64_t state,
                         double weight, double cutoff, rhs_sink *sink) {
    int64_t lo, hi;
    if (!ISA(span)(l, rest, weight, cutoff, &lo, &hi)) return;
    for (int64_t k = lo; k <= hi; k++) {
        int64_t next = state + l->ways[rest] - l->ways[rest - k];
        if (k == rest)
            ISA(emit)(sink, sink->use, next, weight, l->own.at + k, l->later.at, 1);
        else if (levels == 2)
            ISA(last_level)(l + 1, rest - k, next, weight * l->own.at[k], cutoff, sink);
        else
            ISA(descend)(l + 1, levels - 1, rest - k, next, weight * l->own.at[k], cutoff, sink);
    }
}

/* Two types need one table, the binomial itself. Lanes step by W counts, through the ratios
   C(r, k ± W) / C(r, k), which are the same for every row. */
static void ISA(prepare_binomials)(int64_t r, double *scratch) {
    ptrdiff_t length = r + 1 + 2 * MARGIN;
    double *ones = scratch + length + MARGIN, *up = ones + length, *down = up + length;
    for (int64_t k = -W; k <= r; k += W) {
        vec counts = vlanes() + (double)k, more = vsplat(1), fewer = vsplat(1);
        UNROLL for (int i = 0; i < W; i++)
            more *= (double)(r - i) - counts, fewer *= counts + (i + 1.);
        ivec inside = (counts >= vsplat(0)) & (counts <= vsplat(r - W));
        more = vwhere(inside, more, vsplat(1)), fewer = vwhere(inside, fewer, vsplat(1));
        vstore(ones + k, vsplat(1));
        vstore(up + k, vwhere(inside, more / fewer, vsplat(0)));
        vstore(down + k + W, vwhere(inside, fewer / more, vsplat(0)));
    }
}

/* As `extend`, but a product uses each whole vector at once instead of storing it. */
INLINE int64_t ISA(extend_binomial)(double *at, const double *ratios, double odds, int64_t r,
                                    int64_t mode, int up, int64_t limit, double cutoff,
                                    rhs_sink *sink) {
    int step = up ? 1 : -1;
    int64_t k = mode;
    for (double value = at[k]; step * (k - mode) < W; at[k] = value) {
        if (step * (limit - k) <= 0 || value < cutoff) return k;
        value *= odds * (up ? (r - k) / (k + 1.) : k / (r - k + 1.));
        k += step;
    }
    double root = odds, scalar = sink->scalar, *vector = sink->values;
    for (int i = 2; i < W; i *= 2) root *= root; /* odds^W itself could underflow too soon */
    int64_t place = up ? k - (W - 1) : k, stored = k;
    rhs_use use = sink->use;
    vec values = vload(at + place), sum = {0};
    for (; step * (limit - k) > 0 && vbits(values, cutoff); k += step * W) {
        values *= root * vload(ratios + place) * root;
        place += step * W;
        if (use == RHS_ADD)
            vstore(vector + place, vload(vector + place) + scalar * values);
        else if (use == RHS_DOT)
            sum += vload(vector + place) * values;
        else
            vstore(at + place, values);
    }
    if (use == RHS_DOT) sink->scalar += vsum(sum);
    return use == RHS_ADD || use == RHS_DOT ? stored : k;
}

static void ISA(walk_binomial)(const double *g, int64_t r, double cutoff, int64_t first,
                               int64_t last, rhs_sink *sink, double *scratch) {
    ptrdiff_t length = r + 1 + 2 * MARGIN;
    double *at = scratch + MARGIN, *ones = at + length, *up = ones + length, *down = up + length;
    int64_t mode = least((int64_t)(r * g[0] + 0.5), r);
    at[mode] = poisson_peak(mode, r * g[0]) * poisson_peak(r - mode, r * g[1]) / poisson_peak(r, r);
    level l = {{at, 0, 0, 0}, {ones + r, 0, 0, r}, NULL};
    int64_t lo = ISA(extend_binomial)(at, down, g[1] / g[0], r, mode, 0, first, cutoff, sink);
    int64_t hi = ISA(extend_binomial)(at, up, g[0] / g[1], r, mode, 1, last, cutoff, sink);
    l.own.lo = most(first, lo), l.own.hi = least(last, hi);
    ISA(last_level)(&l, r, 0, 1, cutoff, sink);
}

static void ISA(walk)(const double *g, ptrdiff_t n, int64_t r, double cutoff, int64_t first,
                      int64_t last, rhs_sink *sink, double *scratch) {
    if (n == 1) {
        ISA(emit)(sink, sink->use, 0, 1, g, g, 1);
        return;
    }
    if (n == 2) {
        ISA(walk_binomial)(g, r, cutoff, first, last, sink, scratch);
        return;
    }
    ptrdiff_t length = r + 1 + 2 * MARGIN;
    level *levels = (level *)(scratch + 3 * n * length);
    double weight = 1 / poisson_peak(r, r), later = g[n - 1];
    for (ptrdiff_t j = n - 2; j >= 0; later += g[j--]) {
        level *l = levels + j;
        double *space = scratch + 3 * j * length + MARGIN;
        l->own = (table){space, r * g[j], 0, 0};
        l->later = (table){space + length + r, r * later, 0, 0};
        ISA(tabulate)(&l->own, 1, r, cutoff / weight);
        ISA(tabulate)(&l->later, -1, r, cutoff / weight);
        l->ways = (int64_t *)(space + 2 * length);
        for (int64_t s = 0, ways = 0; j < n - 2 && s <= r; s++)
            l->ways[s] = ways += j == n - 3 ? s + 1 : l[1].ways[s];
    }
    ISA(descend)(levels, n - 1, r, 0, weight, cutoff, sink);
}

/* The monomials of one degree are, for each type j from the last, g_j times those of the degree
   before that use no earlier type, and in lexicographic order those come first. So each degree in
   the types after the first is a few scaled copies, and the row is those times powers of g_0.
   The last two types come from tables of powers, so that no load waits for the store before it.
   Starting each power from 2^300 keeps a monomial from underflowing before its entry does. */
static void ISA(monomial_row)(const double *g, ptrdiff_t n, int64_t r, const double *coefficients,
                              ptrdiff_t size, double *out, double *scratch) {
    double *rising = scratch + size, *falling = rising + r + 1;
    int64_t *lengths = (int64_t *)(falling + r + 1), *ends = lengths + n;
    double up = 0x1p300, down = 0x1p300;
    for (int64_t k = 0; k <= r; k++, up *= g[n - 2], down *= g[n - 1])
        rising[k] = up, falling[r - k] = down;
    scratch[0] = 0x1p600, ends[0] = 1;
    for (ptrdiff_t j = 1; j < n; j++) lengths[j] = 1;
    for (int64_t degree = 1; degree <= r; degree++) {
        const double *before = scratch + ends[degree - 1] - lengths[1];
        double *after = scratch + ends[degree - 1];
        ptrdiff_t filled = lengths[n - 2] = degree + 1;
        for (ptrdiff_t i = 0; i < filled; i += W)
            store_some(after + i, filled - i,
                       load_some(rising + i, filled - i, 0) *
                           load_some(falling + r - degree + i, filled - i, 0));
        for (ptrdiff_t j = n - 3; j > 0; j--) {
            ptrdiff_t count = lengths[j];
            double share = g[j];
            for (ptrdiff_t i = 0; i < count; i += W)
                store_some(after + filled + i, count - i,
                           share * load_some(before + i, count - i, 0));
            lengths[j] = filled += count;
        }
        ends[degree] = ends[degree - 1] + filled;
    }
    double power = 0x1p300;
    for (int64_t degree = r; degree >= 0; degree--, power *= g[0]) {
        ptrdiff_t start = degree ? ends[degree - 1] : 0, count = ends[degree] - start;
        for (ptrdiff_t i = 0; i < count; i += W) {
            vec factor = power * load_some(coefficients + i, count - i, 0);
            vec entries = factor * load_some(scratch + start + i, count - i, 0);
            store_some(out + i, count - i, entries * 0x1p-900);
        }
        out += count, coefficients += count;
    }
}

static void ISA(sift)(const double *row, ptrdiff_t size, double cutoff, rhs_sink *sink) {
    int64_t count = sink->count;
    rhs_use use = sink->use;
    double *values = sink->values;
    void *indices = sink->indices;
    for (ptrdiff_t j = 0; j < size; j += W) {
        vec entries = load_some(row + j, size - j, 0);
        unsigned kept = vbits(entries, cutoff);
        int64_t place = count;
        count += __builtin_popcount(kept);
        if (use == RHS_COUNT) continue;
#if W == 8
        if (use == RHS_STORE_32) {
            __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), base = _mm256_set1_epi32(j);
            __m256i states = _mm256_maskz_compress_epi32(kept, _mm256_add_epi32(lanes, base));
            __mmask8 first = (1 << (count - place)) - 1;
            _mm512_mask_storeu_pd(values + place, first, _mm512_maskz_compress_pd(kept, entries));
            _mm256_mask_storeu_epi32((int32_t *)indices + place, first, states);
            continue;
        }
#endif
        for (; kept; kept &= kept - 1, place++) {
            ptrdiff_t state = j + __builtin_ctz(kept);
            values[place] = row[state];
            if (use == RHS_STORE_32)
                ((int32_t *)indices)[place] = (int32_t)state;
            else
                ((int64_t *)indices)[place] = state;
        }
    }
    sink->count = count;
}
