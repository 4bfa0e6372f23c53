/* Gene-pool crossover: the child is keep x + rate times the product of x's one-locus marginals.

   A marginal has one row per digit. A tail locus has its digits inside the row, and so counts here
   as a locus with a single digit. */

typedef struct {
    int loci;
    ptrdiff_t V, size[RHS_MAX_LOCI], part[RHS_MAX_LOCI]; /* digits, and the vectors under each */
    vec *marginal[RHS_MAX_LOCI];
    vec *after[RHS_MAX_LOCI], *last; /* a table over the loci after each; the last is one row */
} ISA(pool);

/* Lay the tables out in scratch, and return what is left of it. */
static vec *ISA(place_pool)(ISA(pool) *pool, const rhs_layout *layout, vec *scratch) {
    pool->loci = layout->heads + layout->tails, pool->V = layout->width / W;
    for (int k = 0; k < pool->loci; k++) {
        pool->size[k] = k < layout->heads ? layout->size[k] : 1;
        pool->part[k] = k < layout->heads ? layout->span[k + 1] * pool->V : pool->V;
        pool->marginal[k] = scratch, scratch += pool->size[k] * pool->V;
        pool->after[k] = scratch, scratch += pool->part[k];
    }
    pool->last = scratch - pool->V;
    return scratch;
}

/* Sum the other tail loci out of a marginal. */
INLINE void ISA(isolate)(const ISA(pool) *pool, const rhs_layout *layout, int k) {
    uint64_t kept = k < layout->heads ? 0 : (uint64_t)1 << (k - layout->heads);
    ISA(keep_tail)(layout, pool->marginal[k], pool->marginal[k], pool->size[k], kept);
}

static void ISA(pool_marginals)(const ISA(pool) *pool, const rhs_layout *layout, const vec *x) {
    for (int k = 0; k < pool->loci; x = pool->after[k++]) {
        ptrdiff_t V = pool->V, part = pool->part[k];
        for (ptrdiff_t a = 0; a < pool->size[k]; a++)
            ISA(fold)(pool->marginal[k] + a * V, x + a * part, part / V, V, NULL);
        ISA(fold)(pool->after[k], x, pool->size[k], part, NULL);
        ISA(isolate)(pool, layout, k);
    }
}

#define EACH_OF_LOCUS(pool, k) /* m is the place in the marginal, and j that in the table */ \
    for (ptrdiff_t a = 0, V = (pool)->V, part = (pool)->part[k]; a < (pool)->size[k]; a++) \
        for (ptrdiff_t m = a * V; m < (a + 1) * V; m++) \
            for (ptrdiff_t j = m - a * V; j < part; j += V)

/* Each table becomes rate times the product of the later marginals. */
static void ISA(pool_products)(const ISA(pool) *pool, double rate) {
    for (ptrdiff_t v = 0; v < pool->V; v++) pool->last[v] = vsplat(rate);
    for (int k = pool->loci - 1; k > 0; k--) {
        vec *restrict out = pool->after[k - 1], *marginal = pool->marginal[k], *after = pool->after[k];
        EACH_OF_LOCUS(pool, k) out[a * part + j] = marginal[m] * after[j];
    }
}

static vec *ISA(open_pool)(ISA(pool) *pool, const rhs_plan *plan, const rhs_layout *layout,
                           const vec *x, double *scratch) {
    vec *rest = ISA(place_pool)(pool, layout, (vec *)scratch);
    ISA(pool_marginals)(pool, layout, x);
    ISA(pool_products)(pool, plan->crossover.weights[0]);
    return rest;
}

/* In place. */
static void ISA(cross_pool)(const rhs_plan *plan, const rhs_layout *layout, vec *restrict x,
                            double *scratch) {
    ISA(pool) pool;
    ISA(open_pool)(&pool, plan, layout, x, scratch);
    double keep = plan->crossover.keep;
    const vec *marginal = pool.marginal[0], *after = pool.after[0];
    EACH_OF_LOCUS(&pool, 0) x[a * part + j] = keep * x[a * part + j] + marginal[m] * after[j];
}

/* The product rule, in place on v. */
static void ISA(jvp_pool)(const rhs_plan *plan, const vec *x, vec *v, double *scratch) {
    const rhs_layout *layout = &plan->alone;
    ISA(pool) of_x, of_v;
    ISA(place_pool)(&of_v, layout, ISA(open_pool)(&of_x, plan, layout, x, scratch));
    ISA(pool_marginals)(&of_v, layout, v);
    memset(of_v.last, 0, of_v.V * sizeof(vec));
    for (int k = of_x.loci - 1; k >= 0; k--) {
        vec *restrict out = k ? of_v.after[k - 1] : v;
        double keep = k ? 0 : plan->crossover.keep;
        EACH_OF_LOCUS(&of_x, k)
            out[a * part + j] = keep * out[a * part + j] + of_x.marginal[k][m] * of_v.after[k][j] +
                                of_v.marginal[k][m] * of_x.after[k][j];
    }
}

/* In place on u: back through the products to each marginal, and from those to each string. */
static void ISA(vjp_pool)(const rhs_plan *plan, const vec *x, vec *u, double *scratch) {
    const rhs_layout *layout = &plan->alone;
    ISA(pool) of_x, by;
    vec *first = ISA(open_pool)(&of_x, plan, layout, x, scratch);
    memset(first, 0, (ISA(place_pool)(&by, layout, first) - first) * sizeof(vec));
    for (int k = 0; k < by.loci; k++) {
        const vec *given = k ? by.after[k - 1] : u;
        vec *restrict marginal = by.marginal[k], *restrict after = by.after[k];
        EACH_OF_LOCUS(&by, k) {
            marginal[m] += given[a * part + j] * of_x.after[k][j];
            after[j] += given[a * part + j] * of_x.marginal[k][m];
        }
        ISA(isolate)(&by, layout, k);
    }
    memset(by.last, 0, by.V * sizeof(vec));
    for (int k = by.loci - 1; k >= 0; k--) {
        vec *restrict out = k ? by.after[k - 1] : u;
        double keep = k ? 0 : plan->crossover.keep;
        EACH_OF_LOCUS(&by, k)
            out[a * part + j] = keep * out[a * part + j] + by.marginal[k][m] + by.after[k][j];
    }
}
