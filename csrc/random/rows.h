/* The rule for a row that stands for a population: see rhs_fast/_core/runtime/vectors.pyx. */
#ifndef RHS_ROWS_H
#define RHS_ROWS_H

#include <stddef.h>

/* The index of the first row that breaks the rule, or -1. `totals` may be null. */
ptrdiff_t rhs_check_rows(const double *p, ptrdiff_t rows, ptrdiff_t n, double tolerance,
                         double *totals);

/* The sum of x, with an error that grows as log n. */
double rhs_total(const double *x, ptrdiff_t n);

/* out = x / sum(x). Returns the sum, and writes nothing if that is not positive. */
double rhs_normalise(const double *x, double *out, ptrdiff_t n);

/* The same in place, on rows of finite numbers that are not negative. Returns whether every sum was
   positive. */
int rhs_normalise_rows(double *x, ptrdiff_t rows, ptrdiff_t n);

#endif
