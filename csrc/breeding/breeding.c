#include "breeding/breeding.h"

#include <float.h>
#include <math.h>

#include "random/binomial.h"
#include "platform/sizes.h"

#define BATCH 256          /* the most strings that go through the passes together */
#define BATCH_WORDS 1024   /* and the most words, unless one string has more */
#define BATCHES_PER_TASK 16
#define FEWEST_POOLED 8    /* children for which a gene pool's shares are worth computing */
#define SPLICED_WORDS 48   /* in a string, from which copying is quicker than masking */
#define CACHED_WORDS 65536 /* a population of more is prefetched */
#define RHS_INLINE static inline __attribute__((always_inline)) /* to take the caller's target */

static inline ptrdiff_t in_lines(ptrdiff_t words) { return (words + 7) / 8 * 8; }

#include "breeding/coins.h"
#include "breeding/fitness.h"
#include "breeding/mutation.h"
#include "breeding/selection.h"

/* A task's random numbers: one stream for lone draws, and LANES more side by side. */
typedef struct {
    _Alignas(64) uint64_t lanes[4][LANES];
    rhs_stream stream;
} source;

typedef struct {
    const rhs_ga *ga;
    const uint64_t *parents; /* NULL if the children exist, and lack only their fitness */
    rhs_population children;
    selector lot;
    const uint64_t *commoner; /* a gene pool of bits, or NULL */
    rhs_coins rarer;
    rhs_key key;
    uint64_t *scratch;
    int prefetches, status;
} breeding;

#define RHS_KERNELS "breeding/kernels.h"
#include "platform/each_isa.h"

static ptrdiff_t batch_rows(const rhs_ga *ga) {
    return least(BATCH, 1 + (BATCH_WORDS - 1) / ga->packing.words);
}

static ptrdiff_t worker_size(const rhs_ga *ga) {
    ptrdiff_t words = batch_rows(ga) * ga->packing.words;
    return in_lines((ga->fitness.kind == RHS_CALLBACK ? 8 * words : words) + 2 * LANES);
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
    rhs_stream stream = rhs_open_stream(&job->key, task);
    for (int i = 0; i < 4 * LANES; i++) from.lanes[i / LANES][i % LANES] = rhs_bits(&stream);
    from.stream = stream;
    for (; row < end && !__atomic_load_n(&job->status, __ATOMIC_RELAXED); row += batch) {
        ptrdiff_t rows = least(batch, end - row);
        uint64_t *strings = job->children.strings + row * ga->packing.words;
        if (job->parents) DISPATCH(breed)(job, &from, strings, rows, scratch);
        if (ga->fitness.kind == RHS_BY_CALLER) continue;
        int status = DISPATCH(evaluate)(ga, strings, rows, job->children.fitness + row, scratch);
        if (status) __atomic_store_n(&job->status, status, __ATOMIC_RELAXED);
    }
}

static int run_tasks(breeding *job, rhs_team *team) {
    ptrdiff_t tasks = 1 + (job->children.r - 1) / (BATCHES_PER_TASK * batch_rows(job->ga));
    rhs_parallel(team, run_task, job, tasks);
    return job->status;
}

/* A gene pool of bits: the selected population's commoner bit at each locus, and a coin with the
   other's share. Returns 0 if the team was stopped. */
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
    }
    job->commoner = commoner, job->rarer = rhs_make_coins(packing, shares, commoner + words);
    return 1;
}

int rhs_breed(const rhs_ga *ga, rhs_population parents, rhs_population children, rhs_stream *stream,
              uint64_t *scratch, rhs_team *team) {
    const rhs_packing *packing = &ga->packing;
    uint64_t *pool = scratch + selector_size(parents.r);
    breeding job = {.ga = ga, .parents = parents.strings, .children = children};
    job.scratch = pool + pool_size(ga), job.prefetches = parents.r * packing->words > CACHED_WORDS;
    int pools = ga->crossing == RHS_POOL && packing->bits == 1 &&
                ga->crossover_rate * children.r >= FEWEST_POOLED + parents.r / 16;
    int status = open_selector(&job.lot, ga, parents, pools, stream, scratch, team);
    if (status || (parents.r > POLLED && rhs_stopped(team))) return status;
    if (pools && !open_pool(&job, pool, team)) return RHS_BRED;
    for (int i = 0; i < 4; i++) job.key.word[i] = rhs_bits(stream);
    return run_tasks(&job, team);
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
