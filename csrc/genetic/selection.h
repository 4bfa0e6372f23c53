/* Selection multiplies each string's share by a factor. It works on plain vectors or on lanes. */

/* The sum of f p, or of p if f is null. */
static double ISA(dot_run)(const double *f, const double *p, ptrdiff_t n) {
    vec sum[4] = {{0}};
    ptrdiff_t i = 0;
    for (; i + 4 * W <= n; i += 4 * W) UNROLL for (int k = 0; k < 4; k++)
        sum[k] += f ? vload(f + i + k * W) * vload(p + i + k * W) : vload(p + i + k * W);
    for (; i + W <= n; i += W) sum[0] += f ? vload(f + i) * vload(p + i) : vload(p + i);
    double total = vsum((sum[0] + sum[1]) + (sum[2] + sum[3]));
    for (int k = 0; k < W - 1 && i < n; k++, i++) total += f ? f[i] * p[i] : p[i];
    return total;
}

typedef struct {
    const double *f, *p;
    ptrdiff_t n, grain;
    double parts[64];
} ISA(dot_job);

static void ISA(dot_task)(void *context, ptrdiff_t task, int worker) {
    ISA(dot_job) *job = context;
    ptrdiff_t last = least((task + 1) * job->grain, job->n);
    double total = 0;
    for (ptrdiff_t i = task * job->grain; i < last; i += L1_DOUBLES)
        total += ISA(dot_run)(job->f ? job->f + i : NULL, job->p + i, least(L1_DOUBLES, last - i));
    job->parts[task] = total;
}

INLINE double ISA(dot)(const double *f, const double *p, ptrdiff_t n, rhs_team *team) {
    if (n <= L1_DOUBLES) return ISA(dot_run)(f, p, n);
    ISA(dot_job) job = {f, p, n, most(TASK_DOUBLES, PADDED(n / 64 + 1)), {0}};
    ptrdiff_t tasks = (n + job.grain - 1) / job.grain;
    rhs_parallel(team, ISA(dot_task), &job, tasks);
    return ISA(dot_run)(NULL, job.parts, tasks);
}

/* Proportional selection is out = f p scale. If every member has fitness 0 it is neutral. */
typedef struct {
    const double *f;
    double scale;
} ISA(weighing);

INLINE ISA(weighing) ISA(weights_for)(const rhs_plan *plan, const double *p, rhs_team *team) {
    const double *f = plan->selection.fitness;
    double total = ISA(dot)(f, p, plan->n, team);
    if (f && total < DBL_MIN) total = ISA(dot)(f = NULL, p, plan->n, team);
    return (ISA(weighing)){f, 1 / total};
}

/* out[0] gets entry `first`. */
INLINE void ISA(weigh)(ISA(weighing) by, const double *p, double *out, ptrdiff_t first,
                       ptrdiff_t count) {
    const double *f = by.f;
    if (f) for (ptrdiff_t i = 0; i < count; i++) out[i] = f[first + i] * p[first + i] * by.scale;
    else for (ptrdiff_t i = 0; i < count; i++) out[i] = p[first + i] * by.scale;
}

/* The same into padded rows, from `row` on. p has `entries` to a row; loads run on into the next
   row, and are zeroed. */
INLINE void ISA(weigh_rows)(const rhs_layout *layout, ISA(weighing) by, const double *p,
                            ptrdiff_t entries, vec *x, ptrdiff_t row, ptrdiff_t rows) {
    ptrdiff_t width = layout->width, V = width / W;
    ptrdiff_t i = row * entries, end = i + rows * entries, n = layout->span[0] * entries;
    const vec *ones = (const vec *)tail_marginal(layout, 0);
    if (entries == width) return ISA(weigh)(by, p, (double *)x, i, end - i);
    for (; i < end && i + width <= n; i += entries, x += V)
        for (ptrdiff_t v = 0; v < V; v++)
            x[v] = vload(p + i + v * W) * (by.f ? vload(by.f + i + v * W) * ones[v] : ones[v]) *
                   by.scale;
    for (; i < end; i += entries, x += V)
        ISA(weigh)(by, p, memset(x, 0, width * sizeof(double)), i, entries);
}

INLINE void ISA(weigh_lanes)(const rhs_plan *plan, vec *x, double scale, const int V) {
    const double *f = plan->selection.fitness;
    vec total[WIDE] = {{0}}, plain[WIDE] = {{0}}, zero = {0};
    for (ptrdiff_t i = 0; i < plan->n; i++) UNROLL for (int v = 0; v < V; v++)
        plain[v] += x[i * V + v], total[v] += (f ? f[i] : 1) * x[i * V + v];
    UNROLL for (int v = 0; v < V; v++) { /* each lane uses one of two factors */
        ivec neutral = (ivec)(total[v] < DBL_MIN);
        vec factor = scale / vwhere(neutral, plain[v], total[v]);
        total[v] = vwhere(neutral, zero, factor), plain[v] = vwhere(neutral, factor, zero);
    }
    for (ptrdiff_t i = 0; i < plan->n; i++) UNROLL for (int v = 0; v < V; v++)
        x[i * V + v] = (f ? f[i] : 1) * x[i * V + v] * total[v] + x[i * V + v] * plain[v];
}

/* A class's factor, and its derivatives by the cumulative shares up to and before the class. */
typedef struct {
    vec value, by_upto, by_before;
    ivec corner;
} ISA(factor);

/* A tournament of k gives a class a^k - b^k = (a - b) h_k, with h_k the sum of a^j b^(k-1-j).
   h_2m = h_m (a^m + b^m) and h_m+1 = a h_m + b^m reach it in log k steps, without subtraction. */
INLINE ISA(factor) ISA(tournament)(vec a, vec b, uint64_t k) {
    vec h = vsplat(1), h_a = {0}, h_b = {0}, am = a, bm = b, dam = vsplat(1), dbm = vsplat(1);
    for (int bit = 62 - __builtin_clzll(k); bit >= 0; bit--) {
        h_a = h_a * (am + bm) + h * dam, h_b = h_b * (am + bm) + h * dbm, h *= am + bm;
        dam *= 2 * am, dbm *= 2 * bm, am *= am, bm *= bm;
        if (k >> bit & 1) {
            h_a = a * h_a + h, h_b = a * h_b + dbm, h = a * h + bm;
            dam = dam * a + am, dbm = dbm * b + bm, am *= a, bm *= b;
        }
    }
    return (ISA(factor)){h, h_a, h_b, {0}};
}

/* Truncation compares masses as given, so counts stay exact. The cut is measured from the nearer
   end, and a cut within rounding of a class's edge is on it: no sliver of the next class leaks. */
INLINE ISA(factor) ISA(truncation)(const rhs_selection *s, vec upto, vec before, vec mass,
                                   vec total) {
    double share = s->parameter;
    int keeps = s->kind == RHS_KEEP_FIRST;
    vec cut = (keeps ? share : 1 - share) * total;
    vec slack = 16 * DBL_EPSILON * (keeps ? share : 1) * total;
    vec room = keeps ? cut - before : upto - cut, zero = {0}, one = vsplat(1);
    ivec some = (ivec)(room > slack);
    ivec all = keeps ? (ivec)(some & (ivec)(room >= mass - slack)) : (ivec)(before >= cut - slack);
    ivec part = some & ~all & (ivec)(mass > 0);
    vec divisor = vwhere(part, mass, one), kept = room / divisor;
    vec rate = vwhere(part, total / (divisor * share), zero);
    return (ISA(factor)){
        vwhere(part, kept, vwhere(all, one, zero)) / share,
        (keeps ? -kept : 1 - kept) * rate,
        (keeps ? kept - 1 : kept) * rate,
        (ivec)(upto >= cut - slack) & (ivec)(upto <= cut + slack) & (ivec)(vsplat(share) < 1)};
}

INLINE ISA(factor) ISA(rank_factor)(const rhs_selection *s, vec upto, vec before, vec mass,
                                    vec total) {
    if (s->kind == RHS_TOURNAMENT)
        return ISA(tournament)(upto / total, before / total, (uint64_t)s->parameter);
    if (s->kind != RHS_RANKING) return ISA(truncation)(s, upto, before, mass, total);
    vec slope = vsplat(s->parameter - 1);
    return (ISA(factor)){(2 - s->parameter) + slope * ((upto + before) / total), slope, slope, {0}};
}

/* mass[c] = the sum of p over class c; before[c] = the sum of the masses before it. */
INLINE void ISA(tally)(const rhs_plan *plan, const double *restrict p, double *restrict mass,
                       double *restrict before, const int LANES) {
    const int32_t *restrict classes = plan->selection.classes;
    ptrdiff_t count = plan->selection.class_count;
    memset(mass, 0, (count * LANES + W) * sizeof(double));
    if (LANES > 1) {
        const int V = LANES / W;
        vec *m = (vec *)mass, *b = (vec *)before;
        for (ptrdiff_t i = 0; i < plan->n; i++) UNROLL for (int v = 0; v < V; v++)
            m[classes[i] * V + v] += vload(p + i * LANES + v * W);
        UNROLL for (int v = 0; v < V; v++) b[v] = (vec){0};
        for (ptrdiff_t c = 0; c < count * V; c++) b[c + V] = b[c] + m[c];
    } else {
        double sum = 0;
        for (ptrdiff_t i = 0; i < plan->n; i++) mass[classes[i]] += p[i];
        for (ptrdiff_t c = 0; c < count; c++) before[c] = sum, sum += mass[c];
        vstore(before + count, vsplat(sum));
    }
}

/* Selection by rank, times `scale`. out may be p. */
INLINE void ISA(rank)(const rhs_plan *plan, const double *p, double *out, double scale,
                      double *scratch, const int LANES) {
    const rhs_selection *s = &plan->selection;
    double *mass = scratch, *before = scratch + per_class(s, LANES);
    ISA(tally)(plan, p, mass, before, LANES);
    for (int lane = 0; lane < LANES; lane += W) {
        vec total = vload(before + s->class_count * LANES + lane), unit = scale / total;
        for (ptrdiff_t c = lane; c < s->class_count * LANES; c += most(LANES, W))
            vstore(mass + c, unit * ISA(rank_factor)(s, vload(before + c + LANES), vload(before + c),
                                                     vload(mass + c), total).value);
    }
    for (ptrdiff_t i = 0; i < plan->n; i++)
        if (LANES == 1) out[i] = p[i] * mass[s->classes[i]];
        else UNROLL for (int lane = 0; lane < LANES; lane += W)
            vstore(out + i * LANES + lane,
                   vload(p + i * LANES + lane) * vload(mass + s->classes[i] * LANES + lane));
}

static void ISA(rank_alone)(const rhs_plan *plan, const double *p, double *out, double *scratch) {
    ISA(rank)(plan, p, out, 1, scratch, 1);
}

/* Selects into out and fills the state: the result and f / mean fitness for proportional
   selection; p and each class's factor with its two derivatives for the others. */
static int ISA(linearize_selection)(const rhs_plan *plan, const double *p, double *out,
                                    double *state, double *scratch) {
    const rhs_selection *s = &plan->selection;
    ptrdiff_t n = plan->n, size = per_class(s, 1);
    double *rest = state + PADDED(n);
    if (!s->classes) {
        ISA(weighing) by = ISA(weights_for)(plan, p, NULL);
        ISA(weigh)(by, p, out, 0, n);
        memcpy(state, out, n * sizeof(double));
        for (ptrdiff_t i = 0; i < n; i++) rest[i] = by.f ? by.f[i] * by.scale : by.scale;
        return by.f == s->fitness;
    }
    double *mass = scratch, *before = scratch + size;
    ivec corner = {0};
    ISA(tally)(plan, p, mass, before, 1);
    for (ptrdiff_t c = 0; c < s->class_count; c += W) {
        ISA(factor) f = ISA(rank_factor)(s, vload(before + c + 1), vload(before + c),
                                         vload(mass + c), vload(before + s->class_count));
        vstore(rest + c, f.value), vstore(rest + size + c, f.by_upto);
        vstore(rest + 2 * size + c, f.by_before), corner |= f.corner;
    }
    for (ptrdiff_t i = 0; i < n; i++) state[i] = p[i], out[i] = p[i] * rest[s->classes[i]];
    return !vany(corner);
}

static void ISA(jvp_selection)(const rhs_plan *plan, const double *restrict state,
                                const double *restrict v, double *restrict out, double *scratch) {
    const rhs_selection *s = &plan->selection;
    ptrdiff_t n = plan->n, size = per_class(s, 1);
    const double *factor = state + PADDED(n);
    double along = ISA(dot)(s->classes ? NULL : factor, v, n, NULL);
    if (!s->classes) {
        for (ptrdiff_t i = 0; i < n; i++) out[i] = factor[i] * v[i] - state[i] * along;
        return;
    }
    double *change = scratch, *before = scratch + size;
    for (ptrdiff_t i = 0; i < n; i++) out[i] = v[i] - state[i] * along;
    ISA(tally)(plan, out, change, before, 1);
    for (ptrdiff_t c = 0; c < s->class_count; c++)
        change[c] = factor[size + c] * before[c + 1] + factor[2 * size + c] * before[c];
    for (ptrdiff_t i = 0; i < n; i++)
        out[i] = out[i] * factor[s->classes[i]] + state[i] * change[s->classes[i]];
}

/* In place. */
static void ISA(vjp_selection)(const rhs_plan *plan, const double *restrict state,
                                double *restrict u, double *scratch) {
    const rhs_selection *s = &plan->selection;
    ptrdiff_t n = plan->n, size = per_class(s, 1);
    const double *factor = state + PADDED(n);
    if (s->classes) {
        double *through = scratch, later = 0;
        memset(through, 0, s->class_count * sizeof(double));
        for (ptrdiff_t i = 0; i < n; i++) through[s->classes[i]] += u[i] * state[i];
        for (ptrdiff_t c = s->class_count - 1; c >= 0; c--) {
            double own = through[c];
            through[c] = later + own * factor[size + c];
            later += own * (factor[size + c] + factor[2 * size + c]);
        }
        for (ptrdiff_t i = 0; i < n; i++)
            u[i] = u[i] * factor[s->classes[i]] + through[s->classes[i]];
    }
    double along = ISA(dot)(state, u, n, NULL);
    if (s->classes) for (ptrdiff_t i = 0; i < n; i++) u[i] -= along;
    else for (ptrdiff_t i = 0; i < n; i++) u[i] = factor[i] * (u[i] - along);
}
