/* An independent coin for every locus of a batch of strings. Heads sets the top bit of the field.

   Where heads are rare, their number is one binomial variate, and they are scattered over distinct
   places. Otherwise 64 coins are tossed at once: each compares the binary digits of a uniform
   number with those of its chance, a plane of digits at a time, and the few still tied after DEPTH
   planes are finished one by one. Both ways are exact for any chance. */

#define DEPTH 11
#define RARE 0.03
#define LANES 8 /* generators that run side by side, whatever the vector width */

/* Plane 0 marks the coins that can show heads, and plane d has digit d of each chance. A plane
   repeats its first words after its last, since a vector may span two strings. */
static inline ptrdiff_t plane_size(const rhs_packing *packing) { return packing->words + LANES; }

ptrdiff_t rhs_coins_size(const rhs_packing *packing) { return (DEPTH + 1) * plane_size(packing); }

rhs_coins rhs_make_coins(const rhs_packing *packing, const double *chances, uint64_t *planes) {
    rhs_coins coins = {chances, 0, 1, 1, planes};
    for (ptrdiff_t k = 0; k < packing->length; k++) {
        coins.largest = chances[k] > coins.largest ? chances[k] : coins.largest;
        coins.even &= chances[k] == chances[0];
    }
    if (coins.largest < RARE) return coins;
    coins.depth = coins.even && coins.largest == 0.5 ? 1 : DEPTH;
    ptrdiff_t size = plane_size(packing), k = 0;
    for (ptrdiff_t w = 0; w < packing->words; w++) {
        uint64_t word[DEPTH + 1] = {0};
        for (int shift = 63; shift >= 0 && k < packing->length; shift -= packing->bits, k++) {
            uint64_t digits = (uint64_t)(int64_t)(chances[k] * (1 << DEPTH)) - (chances[k] == 1);
            digits |= (uint64_t)(chances[k] > 0) << DEPTH;
            for (int d = 0; d <= DEPTH; d++) word[d] |= (digits >> (DEPTH - d) & 1) << shift;
        }
        for (int d = 0; d <= DEPTH; d++) planes[d * size + w] = word[d];
    }
    for (uint64_t *plane = planes; plane <= planes + DEPTH * size; plane += size)
        for (int w = 0; w < LANES; w++) plane[packing->words + w] = plane[w];
    return coins;
}

/* The locus of the lowest set bit of word w. */
static inline ptrdiff_t last_locus(const rhs_packing *packing, ptrdiff_t w, uint64_t word) {
    return (64 * w + 63 - __builtin_ctzll(word)) >> __builtin_ctz(packing->bits);
}

/* Which of the tied coins of word w show heads, by the digits that the planes lack. */
static uint64_t break_ties(const rhs_packing *packing, const rhs_coins *coins, rhs_stream *stream,
                           ptrdiff_t w, uint64_t tied) {
    uint64_t heads = 0;
    for (; tied; tied &= tied - 1) {
        double chance = coins->chances[last_locus(packing, w, tied)],
               scaled = chance * (1 << DEPTH);
        if (chance == 1 || rhs_bernoulli(stream, scaled - (double)(int64_t)scaled))
            heads |= tied & -tied;
    }
    return heads;
}

typedef struct {
    size_t row, locus;
} place;

RHS_INLINE place any_place(const rhs_packing *packing, rhs_stream *stream, ptrdiff_t rows) {
    uint64_t random = rhs_bits(stream);
    size_t row = rhs_index(stream, (uint32_t)random, (uint32_t)rows);
    return (place){row, rhs_index(stream, (uint32_t)(random >> 32), (uint32_t)packing->length)};
}

/* Show heads there, and return whether that is new. */
RHS_INLINE int mark(const rhs_packing *packing, uint64_t *heads, place at) {
    size_t first = at.locus * packing->bits;
    uint64_t *word = heads + at.row * packing->words + first / 64, before = *word;
    return __builtin_expect((*word |= RHS_TOP >> first % 64) != before, 1);
}

static void toss_rare(const rhs_packing *packing, const rhs_coins *coins, rhs_stream *shared,
                      uint64_t *restrict heads, ptrdiff_t rows) {
    const rhs_packing p = *packing;
    ptrdiff_t words = p.words;
    int64_t left = rhs_binomial(shared, rows * p.length, coins->largest);
    int thin = left && !coins->even;
    rhs_stream stream = *shared;
    memset(heads, 0, rows * words * sizeof *heads);
    while (left) left -= mark(&p, heads, any_place(&p, &stream, rows));
    for (uint64_t *string = heads; thin && string < heads + rows * words; string += words)
        for (ptrdiff_t w = 0; w < words; w++)
            for (uint64_t rest = string[w]; rest; rest &= rest - 1) {
                double chance = coins->chances[last_locus(packing, w, rest)];
                if (!rhs_bernoulli(&stream, chance / coins->largest)) string[w] ^= rest & -rest;
            }
    *shared = stream;
}
