/* One-point crossover: the child is the sum over cuts k of weight_k P_k (x) S_k, where P_k is the
   marginal of the first k loci and S_k that of the others. All the marginals together cost 2n.
   The cuts in the tail, and no cut at all, add up to one matrix on each row. */

typedef struct {
    double *prefix[RHS_MAX_LOCI]; /* 0 < k < heads; one double per prefix, or one per lane */
    vec *suffix[RHS_MAX_LOCI + 1]; /* k <= heads, in rows; the first is the vector itself */
} ISA(marginals);

/* Lay the tables out in scratch, and return what is left of it. */
INLINE double *ISA(place_marginals)(const rhs_layout *layout, ISA(marginals) *m, const vec *x,
                                    double *scratch) {
    double *next = scratch;
    ptrdiff_t count = layout->tails ? 1 : layout->width;
    m->suffix[0] = (vec *)x;
    for (int k = 1; k <= layout->heads; k++)
        m->suffix[k] = (vec *)next, next += layout->span[k] * layout->width;
    for (int k = 1; k < layout->heads; k++)
        m->prefix[k] = next, next += PADDED(count *= layout->size[k - 1]);
    return scratch + PADDED(marginals_size(layout));
}

typedef struct {
    double *out;
    const vec *x;
    ptrdiff_t length;
} ISA(run_job);

INLINE vec ISA(sum_run)(const vec *x, ptrdiff_t length) {
    vec sum = x[0];
    for (ptrdiff_t j = 1; j < length; j++) sum += x[j];
    return sum;
}

INLINE void ISA(sum_runs_of)(double *out, const vec *x, ptrdiff_t length, ptrdiff_t i,
                             ptrdiff_t last) {
    for (; i + W <= last; i += W) {
        vec sums[W];
        UNROLL for (int j = 0; j < W; j++) sums[j] = ISA(sum_run)(x + (i + j) * length, length);
        vstore(out + i, ISA(sum_each)(sums));
    }
    for (; i < last; i++) out[i] = vsum(ISA(sum_run)(x + i * length, length));
}

/* out[i] = the sum of everything in the i-th run of `length` vectors. */
static void ISA(sum_runs)(const void *context, ptrdiff_t first, ptrdiff_t last) {
    const ISA(run_job) *job = context;
    if (job->length == 16 / W) ISA(sum_runs_of)(job->out, job->x, 16 / W, first, last);
    else ISA(sum_runs_of)(job->out, job->x, job->length, first, last);
}

typedef struct {
    const rhs_layout *layout;
    ISA(fold_job) fold;
} ISA(first_fold_job);

static void ISA(fold_and_mutate_tails)(const void *context, ptrdiff_t first, ptrdiff_t last) {
    const ISA(first_fold_job) *job = context;
    const rhs_layout *layout = job->layout;
    ptrdiff_t V = layout->width / W;
    for (ptrdiff_t rows; (rows = least(32, last - first)); first += rows) {
        vec *out = job->fold.out + first * V;
        ISA(fold_range)(&job->fold, first * V, (first + rows) * V);
        ISA(on_tails)(layout, out, out, rows, layout->mutation.tail);
    }
}

/* If x's tail is `unmutated`, the suffix marginals get that mutation. */
INLINE double *ISA(find_marginals)(const rhs_layout *layout, ISA(marginals) *m, const vec *x,
                                   int unmutated, double *scratch, rhs_team *team,
                                   const int LANES) {
    int heads = layout->heads;
    ptrdiff_t V = (LANES > 1 ? LANES : layout->width) / W, count = layout->span[0];
    scratch = ISA(place_marginals)(layout, m, x, scratch);
    for (int k = heads - 1; k > 0; k--) {
        ptrdiff_t size = layout->size[k];
        double *restrict out = m->prefix[k];
        const double *restrict finer = k == heads - 1 ? (const double *)x : m->prefix[k + 1];
        count = size == 2 ? count / 2 : count / size;
        if (LANES > 1)
            for (ptrdiff_t i = 0; i < count; i++)
                ISA(fold)((vec *)out + i * V, (const vec *)finer + i * size * V, size, V, NULL);
        else if (k == heads - 1)
            in_ranges(team, ISA(sum_runs), &(ISA(run_job)){out, x, size * V}, count, size * V * W);
        else if (size == 2)
            for (ptrdiff_t i = 0; i < count; i++) out[i] = finer[2 * i] + finer[2 * i + 1];
        else
            for (ptrdiff_t i = 0; i < count; i++) {
                double sum = 0;
                for (ptrdiff_t a = 0; a < size; a++) sum += finer[i * size + a];
                out[i] = sum;
            }
    }
    if (unmutated) {
        ISA(first_fold_job) job = {layout, {m->suffix[1], x, layout->size[0], layout->span[1] * V}};
        in_ranges(team, ISA(fold_and_mutate_tails), &job, layout->span[1], layout->width);
    }
    for (int k = unmutated; k < heads; k++)
        ISA(fold)(m->suffix[k + 1], m->suffix[k], layout->size[k], layout->span[k + 1] * V, team);
    return scratch;
}

/* The matrix of the cuts in the tail, given the second parent's last suffix marginal. `matrix` has
   room for one more row. */
static void ISA(tail_cuts)(const rhs_layout *layout, const double *weights, const vec *suffix,
                           vec *matrix) {
    ptrdiff_t V = layout->width / W, size = layout->entries * V;
    for (int j = 0; j <= layout->tails; j++) {
        uint64_t first = ((uint64_t)1 << j) - 1;
        const vec *prefix = (const vec *)tail_marginal(layout, first);
        const vec *second = ISA(keep_tail)(layout, matrix + size, suffix, 1, ~first);
        for (ptrdiff_t v = 0; v < V; v++) {
            vec weight = weights[layout->heads + j] * second[v];
            for (ptrdiff_t i = v; i < size; i += V)
                matrix[i] = j ? matrix[i] + weight * prefix[i] : weight * prefix[i];
        }
    }
}

/* Rows go through in tiles of at least 8 vectors. For a cut above the tile, P_k is one number and
   S_k a contiguous run; the cuts inside it, two at most, are read through index tables. A long
   vector is divided by its first digits into stretches, which advance together and in pairs, so
   that they share each load from a suffix table. */
typedef struct {
    const rhs_layout *layout;
    const double *weights, *matrix;
    const ISA(marginals) *first, *second;
    vec *x; /* the rows' own term: multiplied by `matrix` in place, unless that is null */
    double *out;
    int top, outer, inner; /* loci that name a stretch; the last cut above a tile; those inside */
    ptrdiff_t tile, height, stretches, stretch; /* a tile in vectors and in rows; one in vectors */
    ptrdiff_t prefix_shift[MOST_STRETCHES][RHS_MAX_LOCI], suffix_shift[MOST_STRETCHES][4];
    int16_t prefix_at[2][7 * RHS_MAX_ALPHABET], suffix_at[2][7 * RHS_MAX_ALPHABET];
} ISA(cut_job);

/* Where the first stretch has got to. */
typedef struct {
    const double *prefix[RHS_MAX_LOCI];
    const vec *suffix[RHS_MAX_LOCI];
} ISA(cursor);

/* COUNT vectors from q on, in the tiles of PAIR stretches from s on. */
INLINE void ISA(add_cuts)(const ISA(cut_job) *job, const ISA(cursor) *at, const vec *x, vec *out,
                          ptrdiff_t s, ptrdiff_t q, const int PAIR, const int COUNT,
                          const int LANES) {
#define EACH UNROLL for (int j = 0; j < COUNT; j++) UNROLL for (int t = 0; t < PAIR; t++)
#define PREFIX(i) \
    (job->weights[k] * (LANES > 1 ? vload(at->prefix[k] + (i) * LANES + (LANES > W ? j * W % LANES : 0)) \
                                  : vsplat(at->prefix[k][job->prefix_shift[s + t][k] + (i)])))
    vec sum[2][8];
    int k = 1;
    EACH sum[t][j] = x[(s + t) * job->stretch + q + j];
    if (LANES > 1) EACH sum[t][j] *= job->weights[job->layout->heads];
    for (; LANES == 1 && k < job->top; k++)
        EACH sum[t][j] += PREFIX(0) * at->suffix[k][job->suffix_shift[s + t][k] + q + j];
    for (; k <= job->outer; k++) EACH sum[t][j] += PREFIX(0) * at->suffix[k][q + j];
    for (int i = 0; i < job->inner; i++, k++)
        EACH sum[t][j] += PREFIX(job->prefix_at[i][q + j]) * at->suffix[k][job->suffix_at[i][q + j]];
    vec *target = out + s * job->stretch + q;
    ptrdiff_t stretch = job->stretch;
    EACH target[t * stretch + j] = sum[t][j];
#undef PREFIX
#undef EACH
}

INLINE void ISA(cut_tile)(const ISA(cut_job) *job, const ISA(cursor) *at, const vec *x, vec *out,
                          ptrdiff_t s, const int PAIR, const int LANES) {
    const int MOST = W == 8 || PAIR == 1 ? 8 : 4;
    ptrdiff_t q = 0, tile = job->tile;
    for (; q + MOST <= tile; q += MOST) ISA(add_cuts)(job, at, x, out, s, q, PAIR, MOST, LANES);
    if (LANES > W && q < tile) ISA(add_cuts)(job, at, x, out, s, q, PAIR, WIDE, LANES);
    if (LANES > W) return;
    for (; q + 2 <= tile; q += 2) ISA(add_cuts)(job, at, x, out, s, q, PAIR, 2, LANES);
    if (q < tile) ISA(add_cuts)(job, at, x, out, s, q, PAIR, 1, LANES);
}

/* Tiles [first, last) of every stretch. */
INLINE void ISA(cut_tiles)(const ISA(cut_job) *job, ptrdiff_t first, ptrdiff_t last,
                           const int LANES) {
    const rhs_layout *layout = job->layout;
    ptrdiff_t V = layout->width / W, tile = job->tile, row = first * job->height;
    ptrdiff_t apart = layout->span[job->top], batch = 1 + 64 / (int)tile;
    int direct = LANES == 1 && layout->entries == layout->width && job->out;
    vec *x = job->x + row * V, *out = direct ? (vec *)job->out + row * V : x;
    ISA(cursor) at;
    for (int k = 1; k < layout->heads; k++) {
        ptrdiff_t prefix = row ? row / layout->span[k] : 0;
        at.prefix[k] = job->first->prefix[k] + prefix * LANES;
        at.suffix[k] = job->second->suffix[k] + (row - prefix * layout->span[k]) * V;
    }
    while (first < last) {
        ptrdiff_t count = least(batch, last - first), rows = count * job->height;
        for (ptrdiff_t s = 0; LANES == 1 && job->matrix && s < job->stretches; s++) {
            vec *own = x + s * job->stretch;
            ISA(on_tails)(layout, own, own, rows, job->matrix);
        }
        for (first += count; count; count--, x += tile, out += tile) {
            ptrdiff_t s = 0;
            for (; LANES == 1 && s + 2 <= job->stretches; s += 2)
                ISA(cut_tile)(job, &at, x, out, s, 2, LANES);
            if (s < job->stretches) ISA(cut_tile)(job, &at, x, out, s, 1, LANES);
            for (int k = 1; k <= job->outer; k++)
                if ((at.suffix[k] += tile) == job->second->suffix[k] + layout->span[k] * V)
                    at.suffix[k] = job->second->suffix[k], at.prefix[k] += LANES;
            for (int i = 0; i < job->inner; i++)
                at.prefix[job->outer + 1 + i] += (job->prefix_at[i][tile - 1] + 1) * LANES;
        }
        for (ptrdiff_t s = 0; job->out && !direct && s < job->stretches; s++)
            ISA(unpad)(layout, job->out + (s * apart + row) * layout->entries,
                       job->x + (s * apart + row) * V, rows);
        row += rows;
    }
}

static void ISA(cut_range)(const void *job, ptrdiff_t first, ptrdiff_t last) {
    ISA(cut_tiles)(job, first, last, 1);
}

/* Everything about the job but the vectors. Returns the number of tiles in a stretch. */
INLINE ptrdiff_t ISA(plan_cuts)(ISA(cut_job) *job, const rhs_plan *plan, const rhs_layout *layout,
                                const int LANES) {
    ptrdiff_t V = layout->width / W, tiles = 1;
    int level = 0;
    job->layout = layout, job->weights = plan->crossover.weights, job->top = 0, job->stretches = 1;
    for (; level < layout->heads && layout->span[level + 1] * V >= 8; level++) {
        tiles *= layout->size[level];
        if (LANES == 1 && job->stretches * tiles <= MOST_STRETCHES && level + 1 < layout->heads &&
            layout->span[level + 1] * V >= 32)
            job->stretches *= tiles, job->top++, tiles = 1;
    }
    job->height = layout->span[level], job->tile = job->height * V;
    job->stretch = layout->span[job->top] * V;
    job->outer = most(0, least(level, layout->heads - 1));
    job->inner = most(0, layout->heads - 1 - level);
    for (int i = 0; i < job->inner; i++) {
        ptrdiff_t run = layout->span[level + 1 + i] * V, prefix = 0, suffix = 0;
        for (ptrdiff_t q = 0; q < job->tile; q++) {
            job->prefix_at[i][q] = prefix, job->suffix_at[i][q] = suffix;
            if (++suffix == run) suffix = 0, prefix++;
        }
    }
    for (ptrdiff_t k = 1, prefixes = 1; LANES == 1 && k < layout->heads; k++) {
        if (k > job->top) prefixes *= layout->size[k - 1];
        for (ptrdiff_t s = 0; s < job->stretches; s++) {
            ptrdiff_t row = s * layout->span[job->top];
            job->prefix_shift[s][k] = k < job->top ? row / layout->span[k] : s * prefixes;
            if (k < job->top) job->suffix_shift[s][k] = row % layout->span[k] * V;
        }
    }
    return tiles;
}

INLINE void ISA(cut_lanes)(ISA(cut_job) *job, ptrdiff_t tiles, vec *x, double *scratch,
                           const int LANES) {
    ISA(marginals) m;
    ISA(find_marginals)(job->layout, &m, x, 0, scratch, NULL, LANES);
    job->first = job->second = &m, job->x = x, job->out = NULL;
    ISA(cut_tiles)(job, 0, tiles, LANES);
}

static double *ISA(marginals_alone)(const rhs_plan *plan, ISA(marginals) *m, const vec *x,
                                    int unmutated, double *scratch, rhs_team *team) {
    return ISA(find_marginals)(&plan->alone, m, x, unmutated, scratch, team, 1);
}

/* Add the cuts in the head to x, and write the result to `out` if there is one. */
static void ISA(head_cuts)(const rhs_plan *plan, vec *x, const double *matrix,
                           const ISA(marginals) *first, const ISA(marginals) *second, double *out,
                           rhs_team *team) {
    ISA(cut_job) job;
    ptrdiff_t tiles = ISA(plan_cuts)(&job, plan, &plan->alone, 1);
    job.matrix = matrix, job.first = first, job.second = second, job.x = x, job.out = out;
    in_ranges(team, ISA(cut_range), &job, tiles, job.stretches * job.tile * W);
}

/* Overwrites x. Mutation of the tail commutes with everything in the head, so it may be left to
   this function, where it touches only the suffix marginals and joins the matrix of the tail. */
static void ISA(cut)(const rhs_plan *plan, vec *x, int unmutated, double *out, double *scratch,
                     rhs_team *team) {
    const rhs_layout *layout = &plan->alone;
    ISA(marginals) m;
    double *matrix = ISA(marginals_alone)(plan, &m, x, unmutated, scratch, team);
    ISA(tail_cuts)(layout, plan->crossover.weights, m.suffix[layout->heads], (vec *)matrix);
    if (unmutated) {
        double *product = matrix + layout->entries * layout->width;
        ISA(on_tails)(layout, (vec *)product, layout->mutation.tail, layout->entries,
                      matrix);
        matrix = product;
    }
    ISA(head_cuts)(plan, x, matrix, &m, &m, out, team);
}

/* The product rule: v as the first parent with x as the second, plus the reverse. */
static void ISA(jvp_cuts)(const rhs_plan *plan, const vec *x, vec *v, double *out,
                           double *scratch) {
    const rhs_layout *layout = &plan->alone;
    ptrdiff_t size = stored(layout) / W;
    ISA(marginals) of_x, of_v;
    vec *other = (vec *)scratch;
    scratch = ISA(marginals_alone)(plan, &of_x, x, 0, scratch + size * W, NULL);
    double *matrix = ISA(marginals_alone)(plan, &of_v, v, 0, scratch, NULL);
    ISA(tail_cuts)(layout, plan->crossover.weights, of_v.suffix[layout->heads], (vec *)matrix);
    ISA(on_tails)(layout, other, x, layout->span[0], matrix);
    ISA(tail_cuts)(layout, plan->crossover.weights, of_x.suffix[layout->heads], (vec *)matrix);
    ISA(head_cuts)(plan, v, matrix, &of_v, &of_x, NULL, NULL);
    ISA(unfold)(v, other, 1, size);
    ISA(head_cuts)(plan, v, NULL, &of_x, &of_v, out, NULL);
}
