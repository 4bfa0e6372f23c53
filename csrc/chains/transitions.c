#include "chains/transitions.h"

#include <float.h>
#include <string.h>

#define MARGIN 16 /* around each table, so that whole vectors may overrun it */

/* Poisson probabilities of the counts lo, ..., hi, at `at[count]` or, reversed, at `at[-count]`. */
typedef struct {
    double *at, mean;
    int64_t lo, hi;
} table;

/* Type j, and the types after it taken together. `ways[s]` counts states of s members in both. */
typedef struct {
    table own, later;
    int64_t *ways;
} level;

ptrdiff_t rhs_walk_scratch(ptrdiff_t n, int64_t r) {
    return n * (3 * (r + 1 + 2 * MARGIN) + (ptrdiff_t)(sizeof(level) / sizeof(double)));
}

#define RHS_KERNELS "chains/row_kernels.h"
#include "platform/each_isa.h"

void rhs_prepare_walk(ptrdiff_t n, int64_t r, double *scratch) {
    if (n == 2 && r > 1) DISPATCH(prepare_binomials)(r, scratch);
}

void rhs_walk(const double *g, ptrdiff_t n, int64_t r, double cutoff, int64_t first, int64_t last,
              rhs_sink *sink, double *scratch) {
    DISPATCH(walk)(g, n, r, cutoff > DBL_MIN ? cutoff : DBL_MIN, first, last, sink, scratch);
}

void rhs_monomial_row(const double *g, ptrdiff_t n, int64_t r, const double *coefficients,
                      ptrdiff_t size, double *out, double *scratch) {
    DISPATCH(monomial_row)(g, n, r, coefficients, size, out, scratch);
}

void rhs_sift(const double *row, ptrdiff_t size, double cutoff, rhs_sink *sink) {
    DISPATCH(sift)(row, size, cutoff > DBL_MIN ? cutoff : DBL_MIN, sink);
}
