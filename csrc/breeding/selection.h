/* Preparing to draw parents. Small tournaments and ranking are played out; the rest go by weight. */

#define LARGEST_PLAYED 12  /* tournament */
#define POLLED 65536       /* members between looks at the stop flag */
#define LEAST_ACCEPTED 0.3 /* the mean weight over the largest, below which a table is faster */

typedef enum { EVENLY, PLAYED, ACCEPTED, TABULATED } drawing;

typedef struct {
    drawing way;
    uint32_t r;
    const double *fitness;
    const double *weights; /* may be NULL if drawn evenly or played */
    double largest;
    const uint32_t *slots; /* if accepted: of 2^31, the whole part of weight · scale */
    double scale;
    int rounds;         /* of a tournament */
    double last_counts; /* the chance that its last round is played */
    rhs_choice table;
} selector;

/* The winner of one tournament. */
RHS_INLINE uint32_t play(const selector *lot, rhs_stream *stream) {
    uint32_t winner = (uint32_t)rhs_below(stream, lot->r);
    for (int round = 1; round < lot->rounds; round++) {
        uint32_t rival = (uint32_t)rhs_below(stream, lot->r);
        winner ^= (winner ^ rival) & -(uint32_t)(lot->fitness[rival] > lot->fitness[winner]);
    }
    return winner;
}

/* How many members truncation keeps. A product such as 0.3 · 10 is whole, as in the vector form. */
static double kept_members(double fraction, double r) {
    double kept = fraction * r, whole = round(kept);
    return fabs(kept - whole) <= 16 * DBL_EPSILON * (fraction <= 0.5 ? kept : r) ? whole : kept;
}

/* The weight of each of `tied` members that have `below` worse ones. Nothing cancels. */
static double rank_weight(const rhs_ga *ga, double r, double below, double tied) {
    double s = ga->pressure, upto = below + tied;
    if (ga->picking == RHS_BY_RANK) return (2 - s) + (s - 1) * (upto + below) / r;
    if (ga->picking == RHS_BY_TOURNAMENT)
        return exp(s * log1p((upto - r) / r)) * (below ? -expm1(s * log1p(-tied / upto)) : 1) /
               tied;
    double room = kept_members(s, r) - (r - upto);
    return room <= 0 ? 0 : room >= tied ? 1 : room / tied;
}

/* Move to the front, and count, the members whose fitness is below the pivot (or equal to it). */
static inline ptrdiff_t bring_forward(uint32_t *members, ptrdiff_t count, const double *fitness,
                                      double pivot, const int or_equal, rhs_team *team) {
    ptrdiff_t front = 0;
    for (ptrdiff_t i = 0; i < count && !(i && rhs_stopped(team));)
        for (ptrdiff_t end = least(count, i + POLLED); i < end; i++) {
            uint32_t member = members[i];
            members[i] = members[front], members[front] = member;
            front += or_equal ? fitness[member] <= pivot : fitness[member] < pivot;
        }
    return front;
}

/* Quicksort, as far as it takes to weigh `count` members that have `below` worse ones. */
static void weigh_by_rank(const rhs_ga *ga, rhs_population parents, uint32_t *members,
                          ptrdiff_t count, ptrdiff_t below, rhs_stream *stream, double *weights,
                          rhs_team *team) {
    double r = (double)parents.r;
    while (count) {
        ptrdiff_t worse = 0, tied = count;
        double weight = ga->picking == RHS_BY_CUT ? rank_weight(ga, r, below, count) : 0.5;
        if (weight != 0 && weight != 1) { /* unless they all lie on one side of the cut */
            double pivot = parents.fitness[members[rhs_below(stream, count)]];
            worse = bring_forward(members, count, parents.fitness, pivot, 0, team);
            tied = bring_forward(members + worse, count - worse, parents.fitness, pivot, 1, team);
            weight = rank_weight(ga, r, below + worse, tied);
        }
        if (count > POLLED && rhs_stopped(team)) return;
        ptrdiff_t upto = worse + tied, better = count - upto;
        for (ptrdiff_t i = worse; i < upto; i++) weights[members[i]] = weight;
        if (worse < better) {
            weigh_by_rank(ga, parents, members, worse, below, stream, weights, team);
            members += upto, below += upto, count = better;
        } else {
            weigh_by_rank(ga, parents, members + upto, better, below + upto, stream, weights, team);
            count = worse;
        }
    }
}

static const uint32_t *own_slots(const double *weights, ptrdiff_t r, double scale,
                                 uint32_t *slots) {
    for (ptrdiff_t i = 0; i < r; i++) slots[i] = (uint32_t)(int32_t)(weights[i] * scale);
    return slots;
}

static inline ptrdiff_t selector_size(ptrdiff_t r) { return in_lines(r + rhs_choice_size(r)); }

/* With `weighed`, it has weights unless it draws evenly. A stopped team leaves it unusable. */
RHS_INLINE int open_selector(selector *lot, const rhs_ga *ga, rhs_population parents,
                             ptrdiff_t children, int weighed, rhs_stream *stream, uint64_t *space,
                             rhs_team *team) {
    lot->way = EVENLY, lot->r = (uint32_t)parents.r, lot->fitness = parents.fitness;
    lot->weights = NULL, lot->largest = 0, lot->rounds = 0;
    if (ga->picking == RHS_ANYONE) return RHS_BRED;
    int ranks = ga->picking == RHS_BY_RANK;
    int is_small = ga->pressure <= LARGEST_PLAYED || ga->pressure * children <= parents.r;
    if (ranks || (ga->picking == RHS_BY_TOURNAMENT && is_small)) {
        /* Linear ranking is a tournament of two with chance pressure - 1, and of one otherwise. */
        lot->way = PLAYED, lot->rounds = ranks ? 2 : (int)ga->pressure;
        lot->last_counts = ranks ? ga->pressure - 1 : 1;
        if (!weighed) return RHS_BRED;
    }
    rhs_summary summary = rhs_summarise(parents.fitness, parents.r);
    if (ga->picking == RHS_BY_FITNESS && summary.least < 0) return RHS_NEGATIVE_FITNESS;
    if (summary.least == summary.greatest) return RHS_BRED; /* the neutral rule too */
    lot->weights = parents.fitness;
    if (ga->picking != RHS_BY_FITNESS) {
        uint32_t *members = (uint32_t *)(space + parents.r);
        for (uint32_t i = 0; i < lot->r; i++) members[i] = i;
        weigh_by_rank(ga, parents, members, parents.r, 0, stream, (double *)space, team);
        if (parents.r > POLLED && rhs_stopped(team)) return RHS_BRED;
        summary = rhs_summarise(lot->weights = (double *)space, parents.r);
    }
    lot->largest = summary.greatest;
    if (lot->way == PLAYED) return RHS_BRED;
    int ordinary = isfinite(summary.total) && lot->largest > 0x1p-900;
    lot->way =
        ordinary && summary.total / lot->r > LEAST_ACCEPTED * lot->largest ? ACCEPTED : TABULATED;
    if (lot->way == TABULATED)
        lot->table = rhs_make_choice(lot->weights, lot->r, lot->largest, space + parents.r);
    else
        lot->slots = own_slots(lot->weights, lot->r, lot->scale = INT32_MAX / lot->largest,
                               (uint32_t *)(space + parents.r));
    return RHS_BRED;
}
