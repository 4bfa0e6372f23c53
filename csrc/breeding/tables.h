/* Passes over a table of fitness. */
#ifndef RHS_TABLES_H
#define RHS_TABLES_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    double least, most;
} rhs_range;

/* Both are NaN unless every entry is finite. x is also written to `copy`, unless that is NULL. */
rhs_range rhs_extremes(const double *x, ptrdiff_t n, double *copy);

/* How many of x[first:stop] equal `value`. Their indices go to `found`, unless that is NULL. */
ptrdiff_t rhs_find(const double *x, ptrdiff_t first, ptrdiff_t stop, double value, int64_t *found);

/* Clear `peak` wherever another symbol at one locus is fitter. That locus has `size` symbols, which
   lie `stride` entries apart. */
void rhs_clear_beaten(const double *x, uint8_t *peak, ptrdiff_t n, ptrdiff_t size,
                      ptrdiff_t stride);

#endif
