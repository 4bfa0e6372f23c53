/* Products with rows of Q that are never formed. With the types split in two halves, a state is a
   pair (a, b), and the states with s members in the first half make a block of the vector:

       (Q v)_p = Σ_s Σ_ab A_s[a](p) V_s[a, b] B_s[b](p),

   where A and B are monomials in G(p), and V is v times the multinomial coefficients. That is one
   matrix product per block, at one multiplication an entry. The left product is its transpose. */
#ifndef RHS_MONOMIALS_H
#define RHS_MONOMIALS_H

#include <stddef.h>
#include <stdint.h>

#define RHS_GROUP 6   /* outer monomials that are taken together */
#define RHS_LANES 256 /* rows of Q that are taken together, at most */

/* The larger side of a block is the outer one, padded to whole groups. Its part of V is in order
   of group, then inner monomial, then place in the group. */
typedef struct {
    int64_t outer, outers, inner, inners, start;
} rhs_block;

/* Factor 0 is 1, and factor i is factor recipes[i][0] times the share of type recipes[i][1].
   Monomial j is the product of the two factors pairs[j]. */
typedef struct {
    ptrdiff_t n, factors, blocks, widest;
    const int32_t (*recipes)[2], (*pairs)[2];
    const rhs_block *block;
} rhs_split;

/* In doubles, from a 64-byte boundary. */
static inline ptrdiff_t rhs_split_scratch(const rhs_split *split) {
    return (split->n + split->factors + split->widest + RHS_GROUP + 1) * (RHS_LANES + 8);
}

/* Results are 2^1000 times too large, which keeps monomials from underflowing before their entries
   do. So the entries of v, and the sum of x, must be below about 1e6 in size. */
void rhs_split_right(const rhs_split *split, const double *g, ptrdiff_t rows, const double *v,
                     double *out, double *scratch);

/* Adds to `v`. */
void rhs_split_left(const rhs_split *split, const double *g, ptrdiff_t rows, const double *x,
                    double *v, double *scratch);

#endif
