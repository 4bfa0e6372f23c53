/* A whole generation on many binary loci, with symmetric mutation and one-point crossover or none.
   There the general kernels spend their time on passes over memory; this one fuses them.

   The first three loci divide the vector into eight stretches. The first pass selects and mutates
   within each stretch, unnormalised. The last takes a column of the eight into registers,
   normalises it, mutates those three loci, and adds every cut's P_k (x) S_k (see cuts.h). The
   marginals for the cuts among the first three loci and inside a SIMD vector come from the
   registers, and only the others from tables, which are short.

   Bits are counted from the last locus. */
#undef LANE_BITS
#undef LEAF_BITS
#define LANE_BITS (W == 8 ? 3 : W / 2)
#define LEAF_BITS (LANE_BITS + 1) /* a leaf is 2 W vectors, whose sums in pairs fill one vector */

typedef struct {
    vec *x;
    const double *ratio;
    int low, bits;
} ISA(flip_job);

INLINE void ISA(flip_range_of)(ISA(flip_job) job, ptrdiff_t first, ptrdiff_t last, const int BITS) {
    ptrdiff_t stride = (ptrdiff_t)1 << job.low;
    vec ratio[3];
    UNROLL for (int k = 0; k < BITS; k++) ratio[k] = vsplat(job.ratio[job.low + BITS - 1 - k]);
    for (ptrdiff_t i = first; i < last; i++)
        ISA(flip_column)(job.x + ((i & -stride) << BITS) + (i & (stride - 1)), stride, ratio, BITS);
}

static void ISA(flip_range)(const void *context, ptrdiff_t first, ptrdiff_t last) {
    const ISA(flip_job) *job = context;
    if (job->bits == 3) ISA(flip_range_of)(*job, first, last, 3);
    else if (job->bits == 2) ISA(flip_range_of)(*job, first, last, 2);
    else ISA(flip_range_of)(*job, first, last, 1);
}

/* Mutate bits [low, high) of the indices of `count` vectors. */
INLINE void ISA(flip_bits)(vec *x, ptrdiff_t count, const double *ratio, int low, int high,
                           rhs_team *team) {
    for (int bits; (bits = least(3, high - low)) > 0; low += bits)
        in_ranges(team, ISA(flip_range), &(ISA(flip_job)){x, ratio, low, bits}, count >> bits,
                  W << bits);
}

typedef struct {
    const double *ratio, *f, *p;
    vec *x, *pairs; /* pairs: the sum of each two vectors, mutated at the leaf's bits only */
    int bits;       /* of a task's vectors */
} ISA(stretch_job);

INLINE void ISA(select_leaves)(ISA(stretch_job) job, ptrdiff_t first, ptrdiff_t last,
                               const int WEIGHED) {
    enum { LEAF = 2 * W };
    vec ratio[LANE_BITS + LEAF_BITS];
    UNROLL for (int b = 0; b < LANE_BITS + LEAF_BITS; b++) ratio[b] = vsplat(job.ratio[b]);
    for (ptrdiff_t i = first; i < last; i += LEAF) {
        vec a[LEAF], pairs[W];
        UNROLL for (int v = 0; v < LEAF; v++) {
            a[v] = vload(job.p + (i + v) * W);
            if (WEIGHED) a[v] *= vload(job.f + (i + v) * W);
            UNROLL for (int b = 0; b < LANE_BITS; b++) a[v] += ratio[b] * ISA(flipped)(a, v, 1 << b);
        }
        UNROLL for (int b = 0; b < LEAF_BITS; b++) UNROLL for (int v = 0; v < LEAF; v++)
            if (!(v >> b & 1)) ISA(flip_pair)(a + v, a + v + (1 << b), ratio[LANE_BITS + b]);
        UNROLL for (int v = 0; v < LEAF; v++) job.x[i + v] = a[v];
        UNROLL for (int v = 0; v < W; v++) pairs[v] = a[2 * v] + a[2 * v + 1];
        job.pairs[i / LEAF] = ISA(sum_each)(pairs);
    }
}

/* Depth first, so that all but the last groups of bits find their vectors in cache. */
static void ISA(select_block)(const ISA(stretch_job) *job, ptrdiff_t first, int bits) {
    ptrdiff_t count = (ptrdiff_t)1 << bits;
    int low = most(LEAF_BITS, bits - 3);
    if (low > LEAF_BITS)
        for (int i = 0; i < 8; i++) ISA(select_block)(job, first + (count >> 3) * i, low);
    else if (job->f) ISA(select_leaves)(*job, first, first + count, 1);
    else ISA(select_leaves)(*job, first, first + count, 0);
    ISA(flip_bits)(job->x + first, count, job->ratio + LANE_BITS, low, bits, NULL);
}

static void ISA(select_task)(void *context, ptrdiff_t task, int worker) {
    const ISA(stretch_job) *job = context;
    ISA(select_block)(job, task << job->bits, job->bits);
}

typedef struct {
    const double *ratio;   /* of the first three loci */
    const double *weights; /* see rhs_crossover */
    const vec *x;
    vec *out;
    double scale;
    int levels;           /* a stretch has 2^levels vectors */
    const double *prefix; /* weighted. A binary heap, with the eight stretches side by side */
    const vec *suffix;    /* the table of 2^s vectors begins at 2^s */
    vec in_lanes[LANE_BITS + 1]; /* the weighted suffix marginals of 0, 1, ... bits */
    double top[3][8];            /* the weighted prefix marginals of 1, 2 and 3 loci */
} ISA(column_job);

/* y = column j, normalised and mutated. */
INLINE void ISA(load_column)(const ISA(column_job) *job, ptrdiff_t j, vec y[8]) {
    vec ratio[3];
    UNROLL for (int k = 0; k < 3; k++) ratio[k] = vsplat(job->ratio[2 - k]);
    UNROLL for (int a = 0; a < 8; a++) y[a] = job->scale * job->x[((ptrdiff_t)a << job->levels) + j];
    ISA(flip_column)(y, 1, ratio, 3);
}

/* y becomes its share of the children: no cut, or one that needs no table. */
INLINE void ISA(cut_column)(const ISA(column_job) *job, vec y[8]) {
    vec suffix[8]; /* those of 2, 1 and 0 of the three loci begin at 4, 2 and 1 */
    UNROLL for (int a = 0; a < 4; a++) suffix[4 + a] = y[a] + y[4 + a];
    UNROLL for (int a = 0; a < 2; a++) suffix[2 + a] = suffix[4 + a] + suffix[6 + a];
    suffix[1] = suffix[2] + suffix[3];
    UNROLL for (int a = 0; a < 8; a++) {
        vec prefix = y[a];
        y[a] *= job->in_lanes[0];
        UNROLL for (int b = 0; b < LANE_BITS; b++)
            prefix += ISA(flipped)(&prefix, 0, 1 << b), y[a] += prefix * job->in_lanes[b + 1];
        UNROLL for (int k = 0; k < 3; k++)
            y[a] += job->top[k][a >> (2 - k)] * suffix[(4 >> k) + a % (4 >> k)];
    }
}

/* Add the cuts that need tables to COUNT columns from j on. */
INLINE void ISA(add_table_cuts)(const ISA(column_job) *first, const ISA(column_job) *second,
                                ptrdiff_t j, vec y[][8], const int COUNT) {
    ptrdiff_t stretch = (ptrdiff_t)1 << first->levels;
    for (ptrdiff_t size = 2, node = (stretch + j) / 2; size < stretch; size *= 2, node >>= 1) {
        const vec *suffix = second->suffix + size + (j & (size - 1));
        UNROLL for (int a = 0; a < 8; a++) UNROLL for (int c = 0; c < COUNT; c++)
            y[c][a] += first->prefix[8 * node + a] * suffix[c];
    }
}

INLINE void ISA(store_column)(const ISA(column_job) *job, ptrdiff_t j, const vec y[8]) {
    UNROLL for (int a = 0; a < 8; a++) job->out[((ptrdiff_t)a << job->levels) + j] = y[a];
}

/* Pairs of columns. With a `parent`, the job is a tangent to it, and this is the product rule. */
INLINE void ISA(cut_columns_of)(const ISA(column_job) *job, const ISA(column_job) *parent,
                                ptrdiff_t first, ptrdiff_t last) {
    enum { COUNT = W == 8 ? 2 : 1 }; /* as many columns as the registers hold */
    for (ptrdiff_t j = 2 * first; j < 2 * last; j += COUNT) {
        vec y[COUNT][8], other[8];
        UNROLL for (int c = 0; c < COUNT; c++) {
            ISA(load_column)(job, j + c, y[c]);
            ISA(cut_column)(parent ? parent : job, y[c]);
            if (!parent) continue;
            UNROLL for (int a = 0; a < 8; a++)
                other[a] = parent->x[((ptrdiff_t)a << job->levels) + j + c];
            ISA(cut_column)(job, other);
            UNROLL for (int a = 0; a < 8; a++) y[c][a] += other[a];
        }
        ISA(add_table_cuts)(job, parent ? parent : job, j, y, COUNT);
        if (parent) ISA(add_table_cuts)(parent, job, j, y, COUNT);
        UNROLL for (int c = 0; c < COUNT; c++) ISA(store_column)(job, j + c, y[c]);
    }
}

static void ISA(cut_columns)(const void *context, ptrdiff_t first, ptrdiff_t last) {
    const ISA(column_job) job = *(const ISA(column_job) *)context;
    ISA(cut_columns_of)(&job, NULL, first, last);
}

static void ISA(copy_columns)(const void *context, ptrdiff_t first, ptrdiff_t last) {
    const ISA(column_job) job = *(const ISA(column_job) *)context;
    for (ptrdiff_t j = first; j < last; j++) {
        vec y[8];
        ISA(load_column)(&job, j, y);
        ISA(store_column)(&job, j, y);
    }
}

/* `prefix` holds the sums of pairs of vectors at the bottom of its heap, and gets the rest. */
static void ISA(prefix_heap)(ISA(column_job) *job, vec *prefix, double scale) {
    enum { V = 8 / W };
    const double *weights = job->weights;
    for (int level = job->levels - 1; level > 0; level--, scale = 1)
        for (ptrdiff_t node = (ptrdiff_t)1 << level; node < (ptrdiff_t)2 << level; node += 2)
            UNROLL for (int v = 0; v < V; v++) {
                vec left = scale * prefix[node * V + v], right = scale * prefix[(node + 1) * V + v];
                prefix[node / 2 * V + v] = left + right;
                prefix[node * V + v] = weights[3 + level] * left;
                prefix[(node + 1) * V + v] = weights[3 + level] * right;
            }
    double *whole = (double *)(prefix + V);
    for (int k = 2; k >= 0; k--)
        for (int a = 0; a < 2 << k; a++) {
            job->top[k][a] = weights[k + 1] * whole[a];
            if (a % 2) whole[a / 2] = whole[a - 1] + whole[a];
        }
    job->prefix = (double *)prefix;
}

static void ISA(suffix_tables)(ISA(column_job) *job, vec *suffix, double scale, rhs_team *team) {
    ptrdiff_t size = (ptrdiff_t)1 << (job->levels - 1);
    const double *weights = job->weights + 3 + job->levels;
    ISA(fold)(suffix + size, job->x, 16, size, team);
    for (ptrdiff_t j = size; j < 2 * size; j++) suffix[j] *= scale;
    while (size /= 2) ISA(fold)(suffix + size, suffix + 2 * size, 2, size, NULL);
    vec last = suffix[1];
    UNROLL for (int b = LANE_BITS; b; b--) {
        job->in_lanes[b] = weights[LANE_BITS - b] * last;
        last += ISA(flipped)(&last, 0, 1 << (b - 1));
    }
    job->in_lanes[0] = vsplat(weights[LANE_BITS]);
    job->suffix = suffix;
}

/* What mutation at bits [low, high) multiplies a total by. */
INLINE double ISA(growth)(const rhs_plan *plan, int low, int high) {
    double product = 1;
    for (int b = low; b < high; b++) product *= 1 + plan->many.ratio[b];
    return product;
}

INLINE int ISA(levels)(const rhs_plan *plan) { return plan->many.bits - LANE_BITS - 3; }

/* x = f p, or p if f is null, mutated at all but the first three loci. x may be p. */
static void ISA(first_pass)(const rhs_plan *plan, const double *f, const double *p, vec *x,
                            vec *pairs, rhs_team *team) {
    ISA(stretch_job) job = {plan->many.ratio, f, p, x, pairs, ISA(levels)(plan)};
    while (job.bits > 18) job.bits -= 3; /* so that a task ends soon after Ctrl-C */
    rhs_parallel(team, ISA(select_task), &job, plan->n / W >> job.bits);
    ISA(flip_bits)(x, plan->n / W, job.ratio + LANE_BITS, job.bits, ISA(levels)(plan), team);
}

INLINE ISA(column_job) ISA(last_pass)(const rhs_plan *plan, const vec *x, double *out, double scale) {
    return (ISA(column_job)){plan->many.ratio + plan->many.bits - 3, plan->crossover.weights, x,
                             (vec *)out, scale, ISA(levels)(plan)};
}

/* Doubles of scratch for the pairs' sums and the tables that follow them. */
INLINE ptrdiff_t ISA(tables_size)(const rhs_plan *plan) { return 3 * plan->n / (2 * W) + plan->n / 8; }

/* The job's tables, after the pairs' sums. Unless x is `finished`, both lack some mutation. */
static void ISA(fill_tables)(const rhs_plan *plan, ISA(column_job) *job, vec *pairs, int finished,
                             rhs_team *team) {
    int bits = plan->many.bits, done = finished ? bits : LANE_BITS + LEAF_BITS;
    ptrdiff_t leaves = plan->n / W / (2 * W);
    vec *prefix = pairs + leaves;
    ISA(flip_bits)(pairs, leaves, plan->many.ratio + done, 0, bits - done, team);
    ISA(interleave)(prefix + leaves, 8 / W, (double *)pairs, leaves * W / 8, 0);
    ISA(prefix_heap)(job, prefix, job->scale);
    double top = finished ? 1 : ISA(growth)(plan, bits - 3, bits);
    ISA(suffix_tables)(job, prefix + 2 * leaves, job->scale * top, team);
}

/* out may be p, unless selection is proportional. */
static void ISA(apply_many_bits)(const rhs_plan *plan, const double *p, double *out,
                                 double *scratch, rhs_team *team) {
    vec *x = (vec *)(works_in_output(plan) ? out : scratch + ISA(tables_size)(plan));
    double total = 0;
    for (int neutral = 0; neutral < 2 && total < DBL_MIN; neutral++) {
        ISA(first_pass)(plan, neutral ? NULL : plan->selection.fitness, p, x, (vec *)scratch, team);
        if (rhs_stopped(team)) return;
        total = ISA(dot)(NULL, scratch, plan->n / (2 * W), NULL);
    }
    total *= ISA(growth)(plan, LANE_BITS + LEAF_BITS, plan->many.bits);
    ISA(column_job) job = ISA(last_pass)(plan, x, out, 1 / total);
    if (plan->crossover.kind == RHS_NO_CROSSOVER)
        return in_ranges(team, ISA(copy_columns), &job, plan->n / W / 8, 8 * W);
    ISA(fill_tables)(plan, &job, (vec *)scratch, 0, team);
    in_ranges(team, ISA(cut_columns), &job, plan->n / W / 16, 16 * W);
}

/* Mutation alone, of any vector. It is its own transpose. `work` may be v or out. */
static void ISA(mutate_many_bits)(const rhs_plan *plan, const double *v, vec *work, double *out,
                                  double *scratch) {
    ISA(first_pass)(plan, NULL, v, work, (vec *)scratch, NULL);
    ISA(column_job) job = ISA(last_pass)(plan, work, out, 1 / ISA(growth)(plan, 0, plan->many.bits));
    ISA(copy_columns)(&job, 0, plan->n / W / 8);
}

/* In place on v: the differential of mutation and then of the cuts, at the mutated vector x. */
static void ISA(jvp_many_bits)(const rhs_plan *plan, const vec *x, double *v, double *scratch) {
    double *of_x = scratch + ISA(tables_size)(plan);
    vec *work = (vec *)(works_in_output(plan) ? v : of_x + ISA(tables_size)(plan));
    if (plan->crossover.kind == RHS_NO_CROSSOVER)
        return ISA(mutate_many_bits)(plan, v, work, v, scratch);
    ISA(first_pass)(plan, NULL, v, work, (vec *)scratch, NULL);
    ISA(column_job) job = ISA(last_pass)(plan, work, v, 1 / ISA(growth)(plan, 0, plan->many.bits));
    ISA(column_job) parent = ISA(last_pass)(plan, x, NULL, 1);
    ISA(fill_tables)(plan, &job, (vec *)scratch, 0, NULL);
    ISA(sum_runs)(&(ISA(run_job)){of_x, x, 2}, 0, plan->n / W / 2);
    ISA(fill_tables)(plan, &parent, (vec *)of_x, 1, NULL);
    job.in_lanes[0] = (vec){0}; /* no crossover is linear, and so counts once */
    ISA(cut_columns_of)(&job, &parent, 0, plan->n / W / 16);
}
