/* Vectors of extended floats (see matrices.h). A sum takes the larger exponent and scales the other
   term down to it. Mantissas may drift from [1/2, 1) along a sum, and are tidied at its end. */
#define extended ISA(extended_t)
#define power_of_two ISA(power_of_two_)
#define tidy ISA(tidy_)
#define extended_at ISA(extended_at_)
#define extended_load ISA(extended_load_)
#define extended_store ISA(extended_store_)
#define extended_add ISA(extended_add_)
#define extended_times ISA(extended_times_)
#define extended_total ISA(extended_total_)

/* Adding this to a whole d in [-1023, 0] leaves the exponent field of 2^d in the low bits. */
#define RHS_BIAS (0x1p52 + 1023)

typedef struct {
    vec m, e;
} extended;

/* 2^d given d + RHS_BIAS, and 0 where that underflows. */
INLINE vec power_of_two(vec biased) { return (vec)((uvec)vmax(biased, vsplat(0x1p52)) << 52); }

/* A subnormal mantissa counts as zero. */
INLINE extended tidy(extended x) {
    vec field = (vec)((uvec)x.m >> 52 | (uvec)vsplat(0x1p52)) - (RHS_BIAS - 1);
    vec m = (vec)(((uvec)x.m & 0xFFFFFFFFFFFFFull) | (uvec)vsplat(0.5));
    ivec positive = x.m >= vsplat(0x1p-1022);
    return (extended){vwhere(positive, m, vsplat(0)), vwhere(positive, x.e + field, vsplat(RHS_ZERO))};
}

/* Entry j of a row, in every lane. */
INLINE extended extended_at(rhs_matrix a, ptrdiff_t j) { return (extended){vsplat(a.m[j]), vsplat(a.e[j])}; }

INLINE extended extended_load(rhs_matrix a, ptrdiff_t j, ptrdiff_t count) {
    vec m = load_some(a.m + j, count, 0);
    return a.e ? (extended){m, load_some(a.e + j, count, RHS_ZERO)} : tidy((extended){m, vsplat(0)});
}

INLINE void extended_store(rhs_matrix a, ptrdiff_t j, ptrdiff_t count, extended x) {
    store_some(a.m + j, count, x.m);
    store_some(a.e + j, count, x.e);
}

INLINE extended extended_times(extended a, extended b) { return (extended){a.m * b.m, a.e + b.e}; }

INLINE extended extended_add(extended a, extended b) {
    vec e = vmax(a.e, b.e), shift = RHS_BIAS - e;
    return (extended){a.m * power_of_two(a.e + shift) + b.m * power_of_two(b.e + shift), e};
}

/* The sum of the lanes, in every lane. */
INLINE extended extended_total(extended x) {
    double e = vlargest(x.e);
    return (extended){vsplat(vsum(x.m * power_of_two(x.e + (RHS_BIAS - e)))), vsplat(e)};
}
