#include "random/multinomial.h"

#include <string.h>

#include "random/binomial.h"

/* The classes are the leaves of a tree in which a node has FAN children and weighs their sum. A
   node shares its members among its children, so no mass is ever found by subtraction, and a branch
   that gets no member costs nothing more. */
#define FAN 16
#define SLOTS 65536 /* values of the random number that places one member */

/* Up to this many members a class, placing each is quicker than binomials. */
#define FEW_WHEN_ALONE 128
#define FEW_TOGETHER 64

#define MOST_WAITING 64
#define MOST_BINOMIALS (MOST_WAITING * FAN / 2)
enum { REJECTED = -1, UNDECIDED = -2 };

typedef struct {
    const double *weights;
    int64_t *counts;
    int64_t r;
    int n;
} node;

/* Nodes that need binomials wait until there are enough to fill vectors. */
typedef struct {
    int count;
    int apart; /* whether each node has a stream of its own */
    node node[MOST_WAITING];
} waiting;

typedef struct {
    ptrdiff_t count, n;
    int64_t r;
    int64_t *counts;
} batch;

/* Place the members that fell in none of the `owned` slots: see place_members. */
static void place_strays(rhs_stream *stream, const double *weights, int n, double scale,
                         int64_t owned, int64_t strays, int64_t *counts) {
    for (; strays; strays--) {
        int64_t slot = owned + (int64_t)rhs_below(stream, SLOTS - owned), i;
        for (;; slot = (int64_t)rhs_below(stream, SLOTS)) {
            if (slot < owned) {
                for (i = 0; (slot -= (int64_t)(weights[i] * scale)) >= 0; i++) {}
                break;
            }
            if ((i = slot - owned) >= n) continue;
            volatile double share = weights[i] * scale; /* rounded as it was for the whole slots */
            if (rhs_bernoulli(stream, share - (double)(int64_t)share)) break;
        }
        counts[i]++;
    }
}

#define RHS_KERNELS "random/multinomial_kernels.h"
#include "platform/each_isa.h"

void rhs_multinomial_rows(rhs_stream *stream, const double *weights, ptrdiff_t stride,
                          ptrdiff_t rows, ptrdiff_t n, int64_t r, int64_t *counts,
                          double *scratch) {
    batch all = {rows, n, r, counts};
    waiting queue;
    queue.count = queue.apart = 0;
    DISPATCH(draw_level)(stream, &queue, &all, weights, stride, n, scratch);
}

void rhs_multinomial_apart(rhs_stream *streams, const double *weights, ptrdiff_t stride,
                           ptrdiff_t rows, ptrdiff_t n, int64_t r, int64_t *counts,
                           double *scratch) {
    if (n <= FAN && r > FEW_WHEN_ALONE * (n - 1)) {
        batch all = {rows, n, r, counts};
        waiting queue;
        queue.count = 0, queue.apart = 1;
        DISPATCH(draw_apart)(streams, &queue, &all, weights, stride, (int)n);
        return;
    }
    for (ptrdiff_t i = 0; i < rows; i++)
        rhs_multinomial_rows(streams + i, weights + i * stride, 0, 1, n, r, counts + i * n,
                             scratch);
}
