/* Crossover by a list of masks: the child is the sum over masks of weight A B, where A and B are
   the marginals of the loci that each parent gives. Each mask costs O(n). */

/* A mask's head, as runs of loci from one parent, innermost first. Lengths are in vectors. */
typedef struct {
    int runs, side[RHS_MAX_LOCI + 2];
    ptrdiff_t count[RHS_MAX_LOCI + 2], step[RHS_MAX_LOCI + 2], rows[2], V;
    uint64_t tail[2];
} ISA(split);

INLINE void ISA(split_by)(ISA(split) *s, const rhs_layout *layout, uint64_t mask) {
    s->runs = 0, s->rows[0] = s->rows[1] = 1, s->V = layout->width / W;
    s->tail[1] = mask >> layout->heads, s->tail[0] = ~s->tail[1];
    for (int k = layout->heads - 1; k >= 0 || s->runs < 2; k--) {
        int side = k >= 0 ? mask >> k & 1 : !s->runs || !s->side[0];
        ptrdiff_t size = k >= 0 ? layout->size[k] : 1;
        if (!s->runs || side != s->side[s->runs - 1]) {
            s->side[s->runs] = side, s->count[s->runs] = 1;
            s->step[s->runs++] = s->rows[side] * s->V;
        }
        s->count[s->runs - 1] *= size, s->rows[side] *= size;
    }
}

#ifndef RHS_WALKS
#define RHS_WALKS
enum {
    WALK_SUM,      /* a += x, b += x */
    WALK_PRODUCT,  /* x += a b */
    WALK_CONTRACT, /* by_a += x b, by_b += x a, each `by` lying at an offset from its table */
    WALK_SPREAD    /* x += a + b */
};
#endif

/* The two innermost runs: x is a matrix whose columns go with a and whose rows go with b. */
INLINE void ISA(walk_block)(vec *x, vec *a, vec *b, ptrdiff_t columns, ptrdiff_t V, ptrdiff_t by,
                            const int ROWS, const int WALK) {
    for (ptrdiff_t v = 0; v < V; v++) {
        vec sums[4] = {{0}}, of_row[4];
        UNROLL for (int i = 0; i < ROWS; i++) of_row[i] = b[i * V + v];
        for (ptrdiff_t j = v; j < columns; j += V) {
            vec of_column = a[j], sum = WALK == WALK_CONTRACT ? a[j + by] : of_column;
            UNROLL for (int i = 0; i < ROWS; i++) {
                vec *entry = x + i * columns + j;
                if (WALK == WALK_SUM) sum += *entry, sums[i] += *entry;
                if (WALK == WALK_PRODUCT) *entry += of_column * of_row[i];
                if (WALK == WALK_CONTRACT) sum += *entry * of_row[i], sums[i] += *entry * of_column;
                if (WALK == WALK_SPREAD) *entry += of_column + of_row[i];
            }
            if (WALK == WALK_SUM || WALK == WALK_CONTRACT) a[j + by] = sum;
        }
        if (WALK == WALK_SUM || WALK == WALK_CONTRACT)
            UNROLL for (int i = 0; i < ROWS; i++) b[i * V + v + by] += sums[i];
    }
}

/* Visit every entry of x together with its place in each parent's table. */
INLINE void ISA(walk)(const ISA(split) *s, vec *x, vec *first, vec *second, ptrdiff_t by,
                      const int WALK) {
    ptrdiff_t digit[RHS_MAX_LOCI + 2], V = s->V, columns = s->count[0] * V;
    vec *at[2] = {first, second};
    for (int r = 2; r < s->runs; r++) digit[r] = 0;
    for (;;) {
        vec *a = at[s->side[0]], *b = at[s->side[1]];
        ptrdiff_t rows = s->count[1];
        for (; rows >= 4; rows -= 4, x += 4 * columns, b += 4 * V)
            ISA(walk_block)(x, a, b, columns, V, by, 4, WALK);
        for (; rows; rows--, x += columns, b += V) ISA(walk_block)(x, a, b, columns, V, by, 1, WALK);
        int r = 2;
        for (; r < s->runs && ++digit[r] == s->count[r]; r++)
            at[s->side[r]] -= (digit[r] - 1) * s->step[r], digit[r] = 0;
        if (r == s->runs) return;
        at[s->side[r]] += s->step[r];
    }
}

INLINE vec *ISA(second_table)(const ISA(split) *s, vec *tables) {
    return tables + s->rows[0] * s->V;
}

INLINE void ISA(keep_tails)(const rhs_layout *layout, const ISA(split) *s, vec *tables) {
    vec *second = ISA(second_table)(s, tables);
    ISA(keep_tail)(layout, tables, tables, s->rows[0], s->tail[0]);
    ISA(keep_tail)(layout, second, second, s->rows[1], s->tail[1]);
}

/* Both marginals of x, the smaller one times the weight. */
static void ISA(mask_marginals)(const rhs_layout *layout, const ISA(split) *s, const vec *x,
                                vec *tables, double weight) {
    vec *second = ISA(second_table)(s, tables), *smaller = s->rows[0] < s->rows[1] ? tables : second;
    memset(tables, 0, (s->rows[0] + s->rows[1]) * s->V * sizeof(vec));
    ISA(walk)(s, (vec *)x, tables, second, 0, WALK_SUM);
    ISA(keep_tails)(layout, s, tables);
    for (ptrdiff_t j = 0; j < least(s->rows[0], s->rows[1]) * s->V; j++) smaller[j] *= weight;
}

static void ISA(mask_product)(const ISA(split) *s, vec *out, vec *first, vec *second) {
    ISA(walk)(s, out, first, ISA(second_table)(s, second), 0, WALK_PRODUCT);
}

/* out = the children of x; or if v is given, their derivative along v. */
static void ISA(cross_masks)(const rhs_plan *plan, const rhs_layout *layout, const vec *x,
                             const vec *v, vec *out, double *scratch, rhs_team *team) {
    const rhs_crossover *c = &plan->crossover;
    vec *of_x = (vec *)scratch, *of_v = v ? (vec *)(scratch + stored(layout) + layout->width) : of_x;
    memset(out, 0, stored(layout) * sizeof(double));
    for (ptrdiff_t i = 0; i < c->mask_count; i++) {
        if (stored(layout) > L1_DOUBLES && rhs_stopped(team)) return;
        ISA(split) s;
        ISA(split_by)(&s, layout, c->masks[i]);
        ISA(mask_marginals)(layout, &s, x, of_x, c->weights[i]);
        if (v) {
            ISA(mask_marginals)(layout, &s, v, of_v, c->weights[i]);
            ISA(mask_product)(&s, out, of_v, of_x);
        }
        ISA(mask_product)(&s, out, of_x, of_v);
    }
}

static void ISA(vjp_masks)(const rhs_plan *plan, const vec *x, const vec *u, vec *out,
                            double *scratch, rhs_team *team) {
    const rhs_layout *layout = &plan->alone;
    const rhs_crossover *c = &plan->crossover;
    vec *tables = (vec *)scratch;
    memset(out, 0, stored(layout) * sizeof(double));
    for (ptrdiff_t i = 0; i < c->mask_count; i++) {
        if (stored(layout) > L1_DOUBLES && rhs_stopped(team)) return;
        ISA(split) s;
        ISA(split_by)(&s, layout, c->masks[i]);
        ptrdiff_t size = (s.rows[0] + s.rows[1]) * s.V;
        vec *by = tables + size;
        ISA(mask_marginals)(layout, &s, x, tables, 1);
        memset(by, 0, size * sizeof(vec));
        ISA(walk)(&s, (vec *)u, tables, ISA(second_table)(&s, tables), size, WALK_CONTRACT);
        ISA(keep_tails)(layout, &s, by);
        for (ptrdiff_t j = 0; j < size; j++) by[j] *= c->weights[i];
        ISA(walk)(&s, out, by, ISA(second_table)(&s, by), 0, WALK_SPREAD);
    }
}
