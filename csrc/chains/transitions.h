/* Rows of Q (Thm 1): the multinomial law of r draws from g, over the lattice in ascending
   lexicographic order. Entries below 2.3e-308 may come out as zero. */
#ifndef RHS_TRANSITIONS_H
#define RHS_TRANSITIONS_H

#include <stddef.h>
#include <stdint.h>

#define RHS_OVERRUN 8

typedef enum {
    RHS_COUNT,    /* only count the entries */
    RHS_STORE_32, /* append them to `values`, and their states to `indices` */
    RHS_STORE_64,
    RHS_PLACE, /* values[state] = entry */
    RHS_ADD,   /* values[state] += scalar · entry */
    RHS_DOT    /* scalar += values[state] · entry */
} rhs_use;

/* What becomes of the entries that a walk finds. For RHS_ADD and RHS_DOT, `values` needs
   RHS_OVERRUN zeros at each end. */
typedef struct {
    rhs_use use;
    double *values;
    void *indices;
    double scalar;
    int64_t count;
} rhs_sink;

/* Doubles of scratch for a walk. */
ptrdiff_t rhs_walk_scratch(ptrdiff_t n, int64_t r);

/* Once for each scratch, before any walks in it. */
void rhs_prepare_walk(ptrdiff_t n, int64_t r, double *scratch);

/* Visit, in order, the entries of at least `cutoff`; for two types, with first <= q_0 <= last. */
void rhs_walk(const double *g, ptrdiff_t n, int64_t r, double cutoff, int64_t first, int64_t last,
              rhs_sink *sink, double *scratch);

/* A whole row as coefficients[state] · g^state, which is quicker than a walk. The coefficients
   are the multinomial ones, at most 2^300. It needs three types or more, and
   size + n + 3 (r + 1) doubles of scratch. */
void rhs_monomial_row(const double *g, ptrdiff_t n, int64_t r, const double *coefficients,
                      ptrdiff_t size, double *out, double *scratch);

/* Count or store the entries of a whole row that reach the cutoff. */
void rhs_sift(const double *row, ptrdiff_t size, double cutoff, rhs_sink *sink);

#endif
