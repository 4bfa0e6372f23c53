/* What a run on counts reads from a population in each generation. */
#ifndef RHS_CENSUS_H
#define RHS_CENSUS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    double mean, best;
} rhs_census;

/* The mean of `fitness` over r members, and the greatest `fittest` among the types present. */
rhs_census rhs_take_census(const int64_t *counts, const double *fitness, const double *fittest,
                           ptrdiff_t n, int64_t r);

#endif
