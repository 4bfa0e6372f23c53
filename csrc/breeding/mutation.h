/* Mutation of children that are already crossed.

   §3.3 mutates the parents first. Where loci mutate independently, mutating the child is the same.
   Otherwise each parent draws its own mutation, of which the child gets the part at that parent's
   loci. */

static inline void add_to_digit(const rhs_packing *packing, uint64_t *string, ptrdiff_t locus,
                                unsigned amount) {
    unsigned digit = rhs_digit(packing, string, locus), size = packing->sizes[locus];
    unsigned sum = digit + amount;
    rhs_toggle(packing, string, locus, digit ^ (sum < size ? sum : sum - size));
}

static inline void change_digit(const rhs_packing *packing, rhs_stream *stream, uint64_t *string,
                                ptrdiff_t locus) {
    unsigned others = packing->sizes[locus] - 1u;
    add_to_digit(packing, string, locus,
                 others < 2 ? others : 1 + (unsigned)rhs_below(stream, others));
}

RHS_INLINE void mutate_locus(const rhs_ga *ga, const rhs_packing *packing, rhs_stream *stream,
                             uint64_t *string, ptrdiff_t locus) {
    if (ga->changing == RHS_BY_MATRICES) {
        unsigned digit = rhs_digit(packing, string, locus);
        const rhs_choice *law = ga->mutation.laws + ga->mutation.first_law[locus] + digit;
        rhs_toggle(packing, string, locus, digit ^ rhs_choose(law, stream));
    } else if (packing->bits == 1) {
        rhs_toggle(packing, string, locus, 1);
    } else {
        change_digit(packing, stream, string, locus);
    }
}

/* Mutate the loci of one string whose coins showed heads. */
static void mutate_heads(const rhs_ga *ga, rhs_stream *stream, uint64_t *string,
                         const uint64_t *heads) {
    const rhs_packing *packing = &ga->packing;
    for (ptrdiff_t w = 0; w < packing->words; w++)
        for (uint64_t rest = heads[w]; rest; rest &= rest - 1)
            mutate_locus(ga, packing, stream, string, last_locus(packing, w, rest));
}

/* Append the place to the first `count` of a list, and return whether it is new. */
RHS_INLINE int note(uint64_t *list, ptrdiff_t count, place at) {
    uint64_t entry = list[count] = (uint64_t)at.row << 32 | at.locus;
    int is_new = 1;
    for (ptrdiff_t i = 0; i < count; i++) is_new &= list[i] != entry;
    return is_new;
}

/* As toss_rare, but each place mutates as it is drawn, so no pass reads the strings. `taken` only
   keeps the places distinct: a list if they are few, which saves clearing a string of marks. */
static void mutate_rarely(const rhs_ga *ga, rhs_stream *shared, uint64_t *restrict strings,
                          ptrdiff_t rows, uint64_t *restrict taken) {
    const rhs_packing p = ga->packing;
    const rhs_coins coins = ga->mutation.coins;
    const int64_t count = rhs_binomial(shared, rows * p.length, coins.largest);
    rhs_stream stream = *shared;
    if (count > 2 * LANES) memset(taken, 0, rows * p.words * sizeof *taken);
    for (int64_t done = 0; done < count;) {
        place at = any_place(&p, &stream, rows);
        if (!(count > 2 * LANES ? mark(&p, taken, at) : note(taken, done, at))) continue;
        done++;
        if (coins.even || rhs_bernoulli(&stream, coins.chances[at.locus] / coins.largest))
            mutate_locus(ga, &p, &stream, strings + at.row * p.words, at.locus);
    }
    *shared = stream;
}

static inline const uint64_t *draw_mask(const rhs_draws *draws, rhs_stream *stream,
                                        ptrdiff_t words) {
    return draws->masks + rhs_choose(draws->laws, stream) * words;
}

/* One parent's mask or flip, at the loci where `from` (NULL: zeros) differs from `other`. */
static void mutate_part(const rhs_ga *ga, rhs_stream *stream, uint64_t *string,
                        const uint64_t *from, uint64_t other) {
    const rhs_packing *packing = &ga->packing;
    if (ga->changing == RHS_ONE_FLIP) {
        ptrdiff_t locus = (ptrdiff_t)rhs_below(stream, packing->length);
        if (!from || (rhs_digit(packing, from, locus) ^ other) & 1)
            change_digit(packing, stream, string, locus);
        return;
    }
    const uint64_t *mask = draw_mask(&ga->mutation, stream, packing->words);
    for (ptrdiff_t w = 0; w < packing->words; w++) {
        uint64_t part = from ? mask[w] & (from[w] ^ other) : mask[w];
        if (packing->bits == 1) string[w] ^= part;
        while (packing->bits > 1 && part) {
            ptrdiff_t locus = last_locus(packing, w, part), field = locus % (64 / packing->bits);
            unsigned amount = rhs_digit(packing, &part, field);
            add_to_digit(packing, string, locus, amount);
            rhs_toggle(packing, &part, field, amount);
        }
    }
}

/* A gene pool's child has a parent for each locus, and so a mask or flip for each. */
static void mutate_each_locus(const rhs_ga *ga, rhs_stream *stream, uint64_t *string) {
    const rhs_packing *packing = &ga->packing;
    for (ptrdiff_t locus = 0; locus < packing->length; locus++)
        if (ga->changing == RHS_ADD_MASK) {
            const uint64_t *mask = draw_mask(&ga->mutation, stream, packing->words);
            add_to_digit(packing, string, locus, rhs_digit(packing, mask, locus));
        } else if (rhs_below(stream, packing->length) == 0)
            change_digit(packing, stream, string, locus);
}

/* `mask` has the loci of the second parent, if the child was crossed. */
static void mutate_jointly(const rhs_ga *ga, rhs_stream *stream, uint64_t *string,
                           const uint64_t *mask, int crossed) {
    if (!crossed || ga->mutates_child) {
        mutate_part(ga, stream, string, NULL, 0);
    } else if (ga->crossing == RHS_POOL) {
        mutate_each_locus(ga, stream, string);
    } else {
        mutate_part(ga, stream, string, mask, 0);
        mutate_part(ga, stream, string, mask, ~(uint64_t)0);
    }
}
