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

   Scale the weights to sum to just under SLOTS - n. A class of weight x owns floor(x) slots, and one
   spare slot that accepts with probability x - floor(x); a member that is not accepted starts again.
   So a class is drawn in exact proportion to x, even at 1e-30. Each class has a 64-bit lane that
   holds the end of its slots four times over, and one comparison places the four members of a word. */
INLINE void ISA(place_members)(rhs_stream *stream, const double *weights, int n, double total,
                               int64_t r, int64_t *counts, const int width) {
    const uint64_t each_field = 0x0001000100010001, signs = each_field << 15;
    const int vectors = (width + W - 1) / W;
    double scale = (SLOTS - 1 - n) / total;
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

/* Share r members by halving: one binomial for each inner node of a binary heap of the weights. */
static void ISA(halve_members)(rhs_stream *stream, const double *weights, int n, int64_t r,
                               int64_t *counts) {
    double mass[2 * FAN];
    int64_t members[2 * FAN];
    int leaves = n <= 2 ? 2 : n <= 4 ? 4 : n <= 8 ? 8 : FAN;
    for (int i = 0; i < leaves; i++) mass[leaves + i] = i < n ? weights[i] : 0;
    for (int i = leaves - 1; i > 1; i--) mass[i] = mass[2 * i] + mass[2 * i + 1];
    members[1] = r;
    for (int i = 1; i < leaves; i++) {
        int64_t all = members[i];
        members[2 * i] = all ? rhs_binomial_odds(stream, all, mass[2 * i], mass[2 * i + 1]) : 0;
        members[2 * i + 1] = all - members[2 * i];
    }
    for (int i = 0; i < n; i++) counts[i] = members[leaves + i];
}

/* One node: r > 0 members among n <= FAN children. */
static void ISA(share)(rhs_stream *stream, const double *weights, int n, double total, int64_t r,
                       int64_t *counts) {
    if (r > FEW_PER_CLASS * (n - 1))
        ISA(halve_members)(stream, weights, n, r, counts);
    else if (n == FAN)
        ISA(place_members)(stream, weights, FAN, total, r, counts, FAN);
    else if (n > 8)
        ISA(place_members)(stream, weights, n, total, r, counts, FAN);
    else if (n > 4)
        ISA(place_members)(stream, weights, n, total, r, counts, 8);
    else
        ISA(place_members)(stream, weights, n, total, r, counts, 4);
}

/* Draw the counts of the groups of FAN classes, then share each within its group. The groups' counts
   lie at the front of `counts`, so going backwards reads each before it is overwritten. */
static void ISA(multinomial)(rhs_stream *stream, const double *weights, ptrdiff_t n, int64_t r,
                             int64_t *counts, double *scratch) {
    if (r == 0) {
        memset(counts, 0, n * sizeof *counts);
        return;
    }
    if (n <= FAN) {
        ISA(share)(stream, weights, (int)n, ISA(node_weight)(weights, n), r, counts);
        return;
    }
    ptrdiff_t last = (n - 1) / FAN;
    int rest = (int)(n - last * FAN);
    for (ptrdiff_t i = 0; i < last; i++) scratch[i] = ISA(node_weight)(weights + i * FAN, FAN);
    scratch[last] = ISA(node_weight)(weights + last * FAN, rest);
    ISA(multinomial)(stream, scratch, last + 1, r, counts, scratch + last + 1);
    for (ptrdiff_t i = last; i >= 0; i--) {
        int size = i == last ? rest : FAN;
        if (counts[i])
            ISA(share)(stream, weights + i * FAN, size, scratch[i], counts[i], counts + i * FAN);
        else if (size == FAN)
            UNROLL for (int k = 0; k < FAN; k += W) *(ivec *)(counts + i * FAN + k) = (ivec){0};
        else
            memset(counts + i * FAN, 0, size * sizeof *counts);
    }
}

#undef fields
