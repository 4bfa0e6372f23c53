/* The transposed differential of one-point crossover. With U_k the vector u as a matrix of prefixes
   by suffixes, cut k gives U_k S_k to the prefix marginal and P_k U_k to the suffix marginal. These
   then flow back through the sums that made the marginals. */

INLINE void ISA(contract_prefixes)(const vec *u, ptrdiff_t run, double weight, const double *prefix,
                                   const vec *suffix, double *by_prefix, vec *by_suffix,
                                   const int COUNT) {
    vec dots[W], share[W];
    UNROLL for (int i = 0; i < COUNT; i++) dots[i] = (vec){0}, share[i] = vsplat(weight * prefix[i]);
    for (ptrdiff_t j = 0; j < run; j++) {
        vec sum = by_suffix[j];
        UNROLL for (int i = 0; i < COUNT; i++)
            dots[i] += u[i * run + j] * suffix[j], sum += share[i] * u[i * run + j];
        by_suffix[j] = sum;
    }
    if (COUNT == W) vstore(by_prefix, weight * ISA(sum_each)(dots));
    else UNROLL for (int i = 0; i < COUNT; i++) by_prefix[i] = weight * vsum(dots[i]);
}

/* What the cuts in the tail give to the last suffix marginal, through the sum of x[i] u[j] over
   all rows. `gram` has room for one more row. */
static void ISA(contract_tails)(const rhs_layout *layout, const double *weights, const vec *x,
                                const vec *u, vec *by_suffix, vec *gram) {
    ptrdiff_t V = layout->width / W, size = layout->entries * V;
    ptrdiff_t height = most(1, L1_DOUBLES / 4 / layout->width);
    memset(gram, 0, size * sizeof(vec));
    for (ptrdiff_t top = 0; top < layout->span[0]; top += height)
        for (ptrdiff_t v = 0; v < V; v++)
            for (ptrdiff_t i = 0; i < layout->entries; i += 8) {
                vec sum[8] = {{0}};
                for (ptrdiff_t r = top; r < least(top + height, layout->span[0]); r++)
                    UNROLL for (int j = 0; j < 8; j++)
                        sum[j] += ((const double *)(x + r * V))[i + j] * u[r * V + v];
                UNROLL for (int j = 0; j < 8; j++)
                    if (i + j < layout->entries) gram[(i + j) * V + v] += sum[j];
            }
    memset(by_suffix, 0, V * sizeof(vec));
    for (int j = 0; j <= layout->tails; j++) {
        uint64_t first = ((uint64_t)1 << j) - 1;
        const vec *prefix = (const vec *)tail_marginal(layout, first);
        vec *row = gram + size;
        for (ptrdiff_t v = 0; v < V; v++) {
            vec sum = {0};
            for (ptrdiff_t i = v; i < size; i += V) sum += prefix[i] * gram[i];
            row[v] = weights[layout->heads + j] * sum;
        }
        ISA(unfold)(by_suffix, ISA(keep_tail)(layout, row, row, 1, ~first), 1, V);
    }
}

/* In place on u. */
static void ISA(vjp_cuts)(const rhs_plan *plan, const vec *x, vec *u, double *scratch) {
    const rhs_layout *layout = &plan->alone;
    const double *weights = plan->crossover.weights;
    int heads = layout->heads;
    ptrdiff_t V = layout->width / W, count = 1;
    ISA(marginals) m, by;
    scratch = ISA(marginals_alone)(plan, &m, x, 0, scratch, NULL);
    scratch = ISA(place_marginals)(layout, &by, u, scratch);
    vec *last = (vec *)scratch, *matrix = last + V;
    ISA(contract_tails)(layout, weights, x, u, last, matrix);

    for (int k = 1; k < heads; k++) {
        ptrdiff_t run = layout->span[k] * V, size = layout->size[k - 1], i = 0;
        count *= size;
        memset(by.suffix[k], 0, run * sizeof(vec));
#define CONTRACT(COUNT) \
    for (; i + COUNT <= count; i += COUNT) \
        ISA(contract_prefixes)(u + i * run, run, weights[k], m.prefix[k] + i, m.suffix[k], \
                               by.prefix[k] + i, by.suffix[k], COUNT)
        CONTRACT(W);
        CONTRACT(2);
        CONTRACT(1);
#undef CONTRACT
        if (k > 1)
            for (ptrdiff_t parent = 0, j = 0; j < count; parent++)
                for (ptrdiff_t a = 0; a < size; a++) by.prefix[k][j++] += by.prefix[k - 1][parent];
    }

    double *square = (double *)matrix;
    ISA(tail_cuts)(layout, weights, m.suffix[heads], matrix);
    for (ptrdiff_t i = 0; i < layout->entries; i++)
        for (ptrdiff_t j = 0; j < i; j++) {
            double *a = square + i * layout->width + j, *b = square + j * layout->width + i, t = *a;
            *a = *b, *b = t;
        }

    by.suffix[heads] = last;
    for (int k = heads - 1; k > 0; k--)
        ISA(unfold)(by.suffix[k], by.suffix[k + 1], layout->size[k], layout->span[k + 1] * V);
    if (heads < 2) {
        ISA(on_tails)(layout, u, u, layout->span[0], square);
        return ISA(unfold)(u, last, layout->span[0], V);
    }
    /* One pass over u: its tail's matrix, and what both marginals give back. */
    ptrdiff_t rows = layout->span[heads - 1], run = rows * V, runs = count / layout->size[0];
    const double *by_prefix = by.prefix[heads - 1];
    for (ptrdiff_t a = 0; a < layout->size[0]; a++)
        for (ptrdiff_t i = 0; i < runs; i++, u += run, by_prefix++) {
            if (i % 64 == 0) ISA(on_tails)(layout, u, u, least(64, runs - i) * rows, square);
            for (ptrdiff_t j = 0; j < run; j++) u[j] += by.suffix[1][i * run + j] + *by_prefix;
        }
}
