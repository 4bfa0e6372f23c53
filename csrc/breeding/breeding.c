#include "breeding/breeding.h"

#include <float.h>
#include <math.h>

#include "random/binomial.h"
#include "platform/sizes.h"

#define BATCH 256          /* the most strings that go through the passes together */
#define BATCH_WORDS 1024   /* and the most words, unless one string has more */
#define BATCHES_PER_TASK 16
#define FEW 4              /* children that are bred from the caller's stream, with no set-up */
#define FEWEST_POOLED 8    /* children for which a gene pool's shares are worth computing */
#define SPLICED_WORDS 48   /* in a string, from which copying is quicker than masking */
#define CACHED_WORDS 65536 /* a population of more is prefetched */
#define RHS_INLINE static inline __attribute__((always_inline)) /* to take the caller's target */

static inline ptrdiff_t in_lines(ptrdiff_t words) { return (words + 7) / 8 * 8; }

static inline int is_cut(const rhs_ga *ga) {
    rhs_crossing kind = ga->crossing;
    return kind == RHS_ONE_CUT || kind == RHS_TWO_CUTS || kind == RHS_TWO_CUTS_OR_END;
}

#include "breeding/coins.h"
#include "breeding/fitness.h"
#include "breeding/mutation.h"
#include "breeding/selection.h"

/* A task's random numbers: one stream for lone draws and, once `seeded`, LANES side by side. */
typedef struct {
    _Alignas(64) uint64_t lanes[4][LANES];
    rhs_stream stream;
    int seeded;
} source;

static void seed_lanes(source *from) {
    rhs_stream stream = from->stream;
    for (int i = 0; i < 4 * LANES; i++) from->lanes[i / LANES][i % LANES] = rhs_bits(&stream);
    from->stream = stream, from->seeded = 1;
}

typedef struct {
    const rhs_ga *ga;
    const uint64_t *parents; /* NULL if the children exist, and lack only their fitness */
    rhs_population children;
    selector lot;
    const uint64_t *commoner; /* a gene pool of bits, or NULL */
    rhs_coins rarer;
    rhs_key key;
    uint64_t *scratch;
    int64_t changed;
    int prefetches, status;
} breeding;

#define RHS_KERNELS "breeding/kernels.h"
#include "platform/each_isa.h"

static ptrdiff_t batch_rows(const rhs_ga *ga) {
    ptrdiff_t rows = least(BATCH, 1 + (BATCH_WORDS - 1) / ga->packing.words);
    return rows + (rows & ga->twins);
}

static ptrdiff_t worker_size(const rhs_ga *ga) {
    ptrdiff_t words = batch_rows(ga) * ga->packing.words;
    words = ga->fitness.kind == RHS_CALLBACK ? 8 * words : words + ga->packing.words;
    return in_lines(words + 2 * LANES);
}

static ptrdiff_t pool_size(const rhs_ga *ga) {
    if (ga->crossing != RHS_POOL) return 0;
    return in_lines(129 * ga->packing.words + rhs_coins_size(&ga->packing));
}

ptrdiff_t rhs_ga_scratch(const rhs_ga *ga, ptrdiff_t r, int workers) {
    return selector_size(r) + pool_size(ga) + workers * worker_size(ga);
}

/* Each task has a stream of its own, and a fixed range of the children. */
static void run_task(void *context, ptrdiff_t task, int worker) {
    breeding *job = (breeding *)context;
    const rhs_ga *ga = job->ga;
    ptrdiff_t batch = batch_rows(ga), row = task * BATCHES_PER_TASK * batch;
    ptrdiff_t end = least(row + BATCHES_PER_TASK * batch, job->children.r);
    uint64_t *scratch = job->scratch + worker * worker_size(ga);
    source from;
    int64_t changed = 0;
    from.stream = rhs_open_stream(&job->key, task);
    seed_lanes(&from);
    for (; row < end && !__atomic_load_n(&job->status, __ATOMIC_RELAXED); row += batch) {
        ptrdiff_t rows = least(batch, end - row);
        uint64_t *strings = job->children.strings + row * ga->packing.words;
        if (job->parents) changed += DISPATCH(breed)(job, &from, strings, rows, scratch);
        if (ga->fitness.kind == RHS_BY_CALLER) continue;
        int status = DISPATCH(evaluate)(ga, strings, rows, job->children.fitness + row, scratch);
        if (status) __atomic_store_n(&job->status, status, __ATOMIC_RELAXED);
    }
    __atomic_fetch_add(&job->changed, changed, __ATOMIC_RELAXED);
}

/* One small batch, without the cost of opening streams. */
static int run_alone(breeding *job, rhs_stream *stream) {
    rhs_population children = job->children;
    source from;
    from.stream = *stream, from.seeded = 0;
    job->changed = DISPATCH(breed)(job, &from, children.strings, children.r, job->scratch);
    *stream = from.stream;
    return DISPATCH(evaluate)(job->ga, children.strings, children.r, children.fitness,
                              job->scratch);
}

static int run_tasks(breeding *job, rhs_team *team) {
    ptrdiff_t tasks = 1 + (job->children.r - 1) / (BATCHES_PER_TASK * batch_rows(job->ga));
    rhs_parallel(team, run_task, job, tasks);
    return job->status;
}

/* A gene pool of bits: the selected population's commoner bit at each locus, and a coin with the
   other's share, or the margin. Returns 0 if the team was stopped. */
static int open_pool(breeding *job, uint64_t *space, rhs_team *team) {
    const rhs_packing *packing = &job->ga->packing;
    ptrdiff_t words = packing->words, r = job->lot.r;
    double *zeros = (double *)space, *ones = zeros + 64 * words, *shares = zeros;
    uint64_t *commoner = space + 128 * words;
    memset(space, 0, 129 * words * sizeof *space);
    for (ptrdiff_t first = 0; first < r; first += BATCH) {
        ptrdiff_t rows = least(BATCH, r - first);
        DISPATCH(pool_bits)(&job->lot, job->parents, first, rows, words, zeros, ones);
        if (rhs_stopped(team)) return 0;
    }
    for (ptrdiff_t k = 0; k < packing->length; k++) {
        rhs_toggle(packing, commoner, k, ones[k] >= zeros[k]);
        shares[k] = (ones[k] < zeros[k] ? ones[k] : zeros[k]) / (ones[k] + zeros[k]);
        shares[k] = fmax(shares[k], job->ga->crossover.locus_rate);
    }
    job->commoner = commoner, job->rarer = rhs_make_coins(packing, shares, commoner + words);
    return 1;
}

int rhs_breed(const rhs_ga *ga, rhs_population parents, rhs_population children, rhs_stream *stream,
              uint64_t *scratch, rhs_team *team) {
    if (ga->picking != RHS_ANYONE && !isfinite(rhs_summarise(parents.fitness, parents.r).total))
        for (ptrdiff_t i = 0; i < parents.r; i++)
            if (!(parents.fitness[i] < INFINITY)) return RHS_FITNESS_NOT_FINITE;
    return rhs_offspring(ga, parents, children, stream, scratch, team, NULL);
}

int rhs_offspring(const rhs_ga *ga, rhs_population parents, rhs_population children,
                  rhs_stream *stream, uint64_t *scratch, rhs_team *team, int64_t *changed) {
    const rhs_packing *packing = &ga->packing;
    uint64_t *pool = scratch + selector_size(parents.r);
    breeding job; /* not cleared, which would take a good part of one child's time */
    job.ga = ga, job.parents = parents.strings, job.children = children, job.commoner = NULL;
    job.changed = job.status = 0;
    job.scratch = pool + pool_size(ga), job.prefetches = parents.r * packing->words > CACHED_WORDS;
    int pools = ga->crossing == RHS_POOL && packing->bits == 1 &&
                (ga->crossover.locus_rate > 0 ||
                 ga->crossover.rate * children.r >= FEWEST_POOLED + parents.r / 16);
    int status = open_selector(&job.lot, ga, parents, children.r, pools, stream, scratch, team);
    if (status || (parents.r > POLLED && rhs_stopped(team))) return status;
    if (pools && !open_pool(&job, pool, team)) return RHS_BRED;
    if (children.r <= FEW && (children.r - 1) * packing->words < BATCH_WORDS) {
        status = run_alone(&job, stream);
    } else {
        for (int i = 0; i < 4; i++) job.key.word[i] = rhs_bits(stream);
        status = run_tasks(&job, team);
    }
    if (changed) *changed += job.changed;
    return status;
}

int rhs_evaluate(const rhs_ga *ga, rhs_population population, uint64_t *scratch, rhs_team *team) {
    breeding job = {.ga = ga, .children = population, .scratch = scratch};
    return run_tasks(&job, team);
}

rhs_summary rhs_summarise(const double *fitness, ptrdiff_t r) {
    return DISPATCH(summarise)(fitness, r);
}

void rhs_count_ones(const rhs_packing *packing, const uint64_t *strings, ptrdiff_t rows,
                    int64_t *ones) {
    DISPATCH(count_ones)(packing, strings, rows, ones);
}

void rhs_widen(const rhs_packing *packing, const uint64_t *strings, ptrdiff_t rows,
               int64_t *digits) {
    DISPATCH(widen)(packing, strings, rows, digits);
}
